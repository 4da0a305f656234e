//! Temporary folders that only their user can enter, and that a later run removes if this one is killed.
//!
//! All of a process's folders lie in one root. The process holds a lock on a file there, so a root whose lock is free
//! has been abandoned.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};

const PREFIX: &str = "nestune-";
const LOCK: &str = "nestune.lock";
const PRIVATE: u32 = 0o700;

/// A private folder, which is removed when this handle is dropped.
#[derive(Debug)]
pub struct Scratch {
    folder: TempFolder,
    root: Arc<ScratchRoot>,
}

impl Scratch {
    /// Makes a folder under `$TMPDIR`.
    pub fn new() -> io::Result<Self> {
        static CURRENT: Mutex<Weak<ScratchRoot>> = Mutex::new(Weak::new());
        static CLEARED: Once = Once::new();
        CLEARED.call_once(|| remove_abandoned(&env::temp_dir()));
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        let root = current.upgrade().map_or_else(|| ScratchRoot::new(&env::temp_dir()).map(Arc::new), Ok)?;
        *current = Arc::downgrade(&root);
        Ok(Self { folder: TempFolder::new(root.path(), "")?, root })
    }

    pub fn path(&self) -> &Path {
        &self.folder.0
    }

    /// The folder that holds all of this process's scratch folders.
    pub(crate) fn root(&self) -> &Path {
        self.root.path()
    }
}

#[derive(Debug)]
pub(crate) struct ScratchRoot {
    /// The lock file is closed before the folder is removed, since NFS keeps the folder of a file that is open.
    _lock: File,
    folder: TempFolder,
}

impl ScratchRoot {
    pub(crate) fn new(parent: &Path) -> io::Result<Self> {
        let folder = TempFolder::new(parent, PREFIX)?;
        let mut lock = File::create(folder.0.join(LOCK))?;
        // Only a locked root is signed, so one that is still being made, or that cannot be locked, is never removed.
        if lock.try_lock().is_ok() {
            lock.write_all(&signature())?;
        }
        Ok(Self { folder, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.folder.0
    }
}

/// The contents of a lock file. They name the host, since a cluster's file system may not show one node the locks of
/// another.
fn signature() -> Vec<u8> {
    [b"nestune on ", rustix::system::uname().nodename().to_bytes()].concat()
}

/// Removes the roots of this user's runs that were killed.
pub(crate) fn remove_abandoned(parent: &Path) {
    let is_abandoned = |entry: &fs::DirEntry| {
        let status = entry.metadata().ok().filter(|status| status.is_dir())?;
        let is_ours = status.uid() == rustix::process::geteuid().as_raw() && status.mode() & 0o777 == PRIVATE;
        let path = Some(entry.path().join(LOCK)).filter(|path| is_ours && path.is_file())?;
        let (mut lock, mut signed) = (File::options().read(true).write(true).open(path).ok()?, Vec::new());
        lock.read_to_end(&mut signed).ok()?;
        Some(signed == signature() && lock.try_lock().is_ok())
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) && is_abandoned(&entry) == Some(true) {
            drop(TempFolder(entry.path()));
        }
    }
}

#[derive(Debug)]
struct TempFolder(PathBuf);

impl TempFolder {
    fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(prefix).rand_bytes(12).permissions(Permissions::from_mode(PRIVATE));
        Ok(Self(builder.tempdir_in(path::absolute(parent)?)?.keep()))
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.0).is_err() {
            make_accessible(&self.0);
            let _left_to_its_root = fs::remove_dir_all(&self.0);
        }
    }
}

/// Makes every folder under `top` accessible, since a program may have left some that cannot be listed or changed.
/// Links are not followed.
fn make_accessible(top: &Path) {
    let mut waiting = vec![top.to_owned()];
    while let Some(folder) = waiting.pop() {
        let _gone_already = fs::set_permissions(&folder, Permissions::from_mode(PRIVATE));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        waiting.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_private_and_go_with_their_handles() {
        let scratch = Scratch::new().unwrap();
        let path = scratch.path().to_owned();
        assert_eq!([&path, scratch.root()].map(|it| it.metadata().unwrap().mode() & 0o777), [PRIVATE; 2]);
        fs::create_dir_all(path.join("closed/inner")).unwrap();
        fs::set_permissions(path.join("closed"), Permissions::from_mode(0o0)).unwrap();
        drop(scratch);
        assert!(!path.exists());
    }

    #[test]
    fn only_the_abandoned_roots_of_this_host_are_removed() {
        let parent = Scratch::new().unwrap();
        let unlocked = |prefix, signed: &[u8]| {
            let folder = TempFolder::new(parent.path(), prefix).unwrap();
            fs::write(folder.0.join(LOCK), signed).unwrap();
            folder
        };
        let (live, abandoned) = (ScratchRoot::new(parent.path()).unwrap(), unlocked(PREFIX, &signature()));
        let others = [unlocked(PREFIX, b""), unlocked(PREFIX, b"nestune on another"), unlocked("mine", &signature())];
        std::os::unix::fs::symlink(&others[2].0, parent.path().join("nestune-link")).unwrap();
        remove_abandoned(parent.path());
        assert!(!abandoned.0.exists());
        assert!(live.path().exists() && others.iter().all(|folder| folder.0.join(LOCK).exists()));
    }
}
