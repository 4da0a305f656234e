//! The recorded times of a space, and their file. A sweep measures them, and a replay searches them.

pub(crate) mod prices;
pub(crate) mod replay;
pub(crate) mod sweep;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::analysis::read;
use crate::search::lattice::{Point, Structure};
use crate::{Error, versioned};

const FORMAT: u32 = 1;

/// Times are multiples of the reference's, with which every point was run in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Landscape {
    pub about: About,
    pub structures: Vec<Structure>,
    /// `None` for a point that was refused or did not run properly. At least one point has a time.
    pub times: BTreeMap<Point, Option<f64>>,
    /// Of each point that has a time, in a sample.
    pub recipes: BTreeMap<Point, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub region: String,
    pub sizes: BTreeMap<String, i64>,
    pub processor: String,
    pub compiler: String,
    /// The reference's recipe.
    pub reference: String,
    pub reference_seconds: f64,
    /// The time of the nest with no steps, if it was measured.
    pub original: Option<f64>,
    /// The median fraction by which a fresh measurement of a point misses its recorded time. `None` until the sweep ends.
    pub noise_floor: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<TimedCall>,
}

/// What the cost model needs to know of the call that a sample timed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimedCall {
    /// The value of each of the region's parameters.
    pub parameters: Vec<f64>,
    /// Those of the part that was timed, counted from zero.
    pub statements: Vec<usize>,
    /// The bytes of each cache, and of its lines.
    pub caches: Vec<[usize; 2]>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(flatten)]
    about: About,
    structures: Vec<StoredStructure>,
}

#[derive(Serialize, Deserialize)]
struct StoredStructure {
    #[serde(flatten)]
    structure: Structure,
    /// The number of each time's point. Left out if all points are there, in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    points: Option<Vec<u64>>,
    times: Vec<Option<f64>>,
    /// In step with the times, if there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    recipes: Vec<Option<String>>,
}

impl Landscape {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::from_json(&read(path)?).map_err(|cause| Error::Landscape { path: path.into(), cause })
    }

    fn from_json(bytes: &[u8]) -> Result<Self, String> {
        let Stored { about, structures, .. } = versioned::from_json(bytes, FORMAT)?;
        let mut landscape = Self { about, structures: Vec::new(), times: BTreeMap::new(), recipes: BTreeMap::new() };
        structures.into_iter().try_for_each(|stored| landscape.add(stored))?;
        if landscape.minimum().is_infinite() { Err("no point in it has a time".into()) } else { Ok(landscape) }
    }

    fn add(&mut self, StoredStructure { structure, points, times, recipes }: StoredStructure) -> Result<(), String> {
        let (number, size) = (self.structures.len(), structure.size());
        let is_seeded_within = structure.seeds.iter().all(|seed| {
            Point { structure: 0, coordinates: seed.coordinates.clone() }.lies_in(std::slice::from_ref(&structure))
        });
        let is_counted = points.as_ref().map_or(size, |points| points.len() as u64) == times.len() as u64;
        if size == 0
            || size == u64::MAX
            || !is_seeded_within
            || !is_counted
            || points.iter().flatten().any(|&it| it >= size)
        {
            return Err(format!("the points or seeds of structure {number} do not fit its axes"));
        }
        if times.iter().flatten().any(|time| !time.is_normal() || *time < 0.0) {
            return Err(format!("structure {number} has a time that is not positive"));
        }
        let mut recipes = recipes.into_iter();
        for (index, time) in points.unwrap_or_else(|| (0..size).collect()).into_iter().zip(times) {
            let point = Point { structure: number, coordinates: structure.coordinates_of(index) };
            self.recipes.extend(recipes.next().flatten().map(|recipe| (point.clone(), recipe)));
            self.times.insert(point, time);
        }
        self.structures.push(structure);
        Ok(())
    }

    pub(crate) fn to_json(&self) -> serde_json::Result<String> {
        // Four digits are more than any clock here can tell.
        let rounded = |time: f64| format!("{time:.3e}").parse().unwrap_or(time);
        let stored = |(number, structure): (usize, &Structure)| {
            let own = self.times.iter().filter(|(point, _)| point.structure == number);
            let recipes = own.clone().filter(|_| !self.recipes.is_empty());
            let recipes = recipes.map(|(point, _)| self.recipes.get(point).cloned()).collect();
            let (points, times): (Vec<_>, _) =
                own.map(|(point, time)| (structure.index_of(&point.coordinates), time.map(rounded))).unzip();
            let points = Some(points).filter(|points| (points.len() as u64) < structure.size());
            StoredStructure { structure: structure.clone(), points, times, recipes }
        };
        let structures = self.structures.iter().enumerate().map(stored).collect();
        Ok(serde_json::to_string(&Stored { format: FORMAT, about: self.about.clone(), structures })? + "\n")
    }

    pub fn minimum(&self) -> f64 {
        self.times.values().flatten().copied().fold(f64::INFINITY, f64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format":1,"region":"f","sizes":{"n":8},"processor":"p","compiler":"c","reference":"v1","reference_seconds":0.5,"original":2.0,"noise_floor":null,"structures":[{"description":"full","axes":[{"name":"a","values":[1,2]}],"seeds":[{"model":"m","coordinates":[1]}],"times":[1.25,null]},{"description":"sampled","axes":[{"name":"a","values":[1,2]},{"name":"b","values":[4,5,6]}],"seeds":[],"points":[4],"times":[0.5]}]}"#;

    #[test]
    fn format_1_is_read_and_written() {
        let landscape = Landscape::from_json(FORMAT_1.as_bytes()).unwrap();
        assert_eq!(landscape.times[&Point { structure: 1, coordinates: vec![1, 1] }], Some(0.5));
        assert_eq!(landscape.to_json().unwrap().trim_end(), FORMAT_1);
    }

    #[test]
    fn damage_is_named() {
        for (sound, damaged, cause) in [
            ("\"format\":1", "\"format\":2", "format 2"),
            ("[1.25,null]", "[1.25]", "structure 0"),
            ("[4],", "[6],", "structure 1"),
            ("[4,5,6]", "[]", "structure 1"),
            ("\"coordinates\":[1]", "\"coordinates\":[2]", "structure 0"),
            ("[0.5]", "[0]", "not positive"),
            ("]}]}", "", "EOF"),
        ] {
            let message = Landscape::from_json(FORMAT_1.replace(sound, damaged).as_bytes()).unwrap_err();
            assert!(message.contains(cause), "{damaged}: {message}");
        }
    }
}
