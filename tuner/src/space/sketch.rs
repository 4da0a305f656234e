//! Steps whose numbers are left open, with the values that each may take and those that the models propose.

use nestune_transform::Step;
use nestune_transform::recipe::LoopName;

use crate::lattice::Axis;

pub(super) const TILE_SIZES: [u32; 19] =
    [4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096];

/// The name of whatever proposes a value, as `explain` shows it.
pub(super) type Model = &'static str;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum OpenStep {
    /// It has no number to choose.
    Fixed(Step),
    /// A `block`, whose size is that of all blocks of its name.
    Block(Step),
    /// Tiles of a parallel loop, which divide this share of each thread.
    Chunks(LoopName, u32),
    /// Each size is a whole number of register tiles.
    Tile(Vec<LoopName>),
    /// Tiles of one register tile each, which give packed buffers their panels.
    Panels(Vec<LoopName>),
    Jam(LoopName),
    /// With the lanes that it has if none are given.
    Vectorize(LoopName, u32),
    Unroll(LoopName),
    /// With the elements that fill a cache line.
    Pad(String, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Block,
    Chunks,
    Tile,
    Jam,
    Lanes,
    Vectors,
    Unroll,
    Pad,
}

impl Kind {
    pub(super) fn is_lockstep(self) -> bool {
        matches!(self, Self::Jam | Self::Lanes | Self::Vectors)
    }

    pub(super) fn repeats_code(self) -> bool {
        matches!(self, Self::Jam | Self::Vectors | Self::Unroll)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Number {
    pub kind: Kind,
    /// The loop, block or array.
    subject: String,
    /// In order, and never empty.
    pub values: Vec<u32>,
    /// The place of the value that it has now.
    pub at: usize,
    proposals: Vec<(Model, usize)>,
}

impl Number {
    pub(super) fn new(kind: Kind, subject: impl ToString, values: Vec<u32>) -> Self {
        Self { kind, subject: subject.to_string(), values, at: 0, proposals: Vec::new() }
    }

    pub(super) fn axis(&self) -> Axis {
        let subject = &self.subject;
        let name = match self.kind {
            Kind::Block => subject.clone(),
            Kind::Chunks => "chunks for each thread".into(),
            Kind::Tile => format!("tile {subject}"),
            Kind::Jam => format!("jam {subject}"),
            Kind::Lanes => format!("lanes {subject}"),
            Kind::Vectors => format!("vectors {subject}"),
            Kind::Unroll => format!("unroll {subject}"),
            Kind::Pad => format!("pad {subject} (lines)"),
        };
        Axis { name, values: self.values.clone() }
    }

    fn nearest(&self, wanted: usize) -> usize {
        self.axis().nearest(wanted)
    }

    pub(super) fn proposal(&self, model: Model) -> Option<usize> {
        self.proposals.iter().rfind(|(known, _)| *known == model).map(|&(_, at)| at)
    }

    pub(super) fn models(&self) -> impl Iterator<Item = Model> {
        self.proposals.iter().map(|&(model, _)| model)
    }
}

/// The steps for one body, or those that come before or after all bodies.
#[derive(Clone, Debug, Default)]
pub(super) struct Sketch {
    /// The statement whose loops the steps name.
    pub statement: Option<usize>,
    /// Steps that move loops. They go first, since a loop that they distribute would pass its marks on to every copy.
    pub moves: Vec<OpenStep>,
    pub marks: Vec<OpenStep>,
    pub numbers: Vec<Number>,
}

impl Sketch {
    pub(super) fn at(statement: usize) -> Self {
        Self { statement: Some(statement), ..Self::default() }
    }

    /// The sizes of its blocks and chunks are left open.
    pub(super) fn of(steps: &[Step]) -> Self {
        let mut sketch = Self::default();
        for step in steps {
            let open = match step {
                Step::Block { name, size, .. } => {
                    sketch.open(Number::new(Kind::Block, name, TILE_SIZES.to_vec()), *size);
                    OpenStep::Block(step.clone())
                }
                Step::Tile(shares) if let [(name, share)] = &shares[..] => {
                    sketch.open(Number::new(Kind::Chunks, "", vec![1, 2, 4, 8, 16]), 2);
                    OpenStep::Chunks(name.clone(), *share)
                }
                _ => OpenStep::Fixed(step.clone()),
            };
            sketch.moves.push(open);
        }
        sketch
    }

    /// Adds a number with its first value, unless it is there.
    pub(super) fn open(&mut self, number: Number, first: u32) {
        if self.place_of(number.kind, &number.subject).is_none() {
            self.numbers.push(Number { at: number.nearest(first as usize), ..number });
        }
    }

    /// Records a model's value for a number, if the sketch has that.
    pub(super) fn propose(&mut self, model: Model, kind: Kind, subject: &LoopName, value: usize) {
        if let Some(place) = self.place_of(kind, subject) {
            let at = self.numbers[place].nearest(value);
            self.numbers[place].proposals.push((model, at));
        }
    }

    pub(super) fn forget_proposals(&mut self) {
        self.numbers.iter_mut().for_each(|number| number.proposals.clear());
    }

    /// With each number that a model has a value for at that value.
    pub(super) fn by(mut self, model: Model) -> Self {
        self.numbers.iter_mut().for_each(|number| number.at = number.proposal(model).unwrap_or(number.at));
        self
    }

    pub(super) fn with_least_code(mut self) -> Self {
        self.numbers.iter_mut().filter(|number| number.kind.repeats_code()).for_each(|number| number.at = 0);
        self
    }

    /// How many choices of its numbers there are.
    pub(super) fn points(&self) -> f64 {
        self.numbers.iter().map(|number| number.values.len() as f64).product()
    }

    /// With no number left to choose.
    pub(super) fn settled(mut self) -> Self {
        for number in &mut self.numbers {
            *number = Number::new(number.kind, &number.subject, vec![number.values[number.at]]);
        }
        self
    }

    fn place_of(&self, kind: Kind, subject: &impl ToString) -> Option<usize> {
        let subject = subject.to_string();
        self.numbers.iter().position(|number| number.kind == kind && number.subject == subject)
    }

    /// One, if it has no such number.
    pub(super) fn value(&self, kind: Kind, subject: &impl ToString) -> u32 {
        self.place_of(kind, subject).map_or(1, |place| self.numbers[place].values[self.numbers[place].at])
    }

    /// How many iterations of a loop run together.
    fn width(&self, name: &LoopName) -> u32 {
        [Kind::Jam, Kind::Lanes, Kind::Vectors].into_iter().map(|kind| self.value(kind, name)).product()
    }

    pub(super) fn open_steps(&self) -> impl Iterator<Item = &OpenStep> {
        self.moves.iter().chain(&self.marks)
    }

    pub(super) fn has(&self, test: impl Fn(&Step) -> bool) -> bool {
        self.open_steps().any(|open| matches!(open, OpenStep::Fixed(step) | OpenStep::Block(step) if test(step)))
    }

    pub(super) fn is_tiled(&self) -> bool {
        self.numbers.iter().any(|number| matches!(number.kind, Kind::Tile | Kind::Block))
    }

    pub(super) fn is_vectorized(&self) -> bool {
        self.numbers.iter().any(|number| number.kind == Kind::Lanes)
    }

    pub(super) fn is_bare(&self) -> bool {
        !self.is_tiled() && !self.is_jammed()
    }

    fn is_jammed(&self) -> bool {
        self.numbers.iter().any(|number| number.kind == Kind::Jam)
    }

    /// Without the `at` that they need.
    pub(super) fn steps(&self) -> Vec<Step> {
        self.open_steps().flat_map(|open| self.filled(open)).flatten().collect()
    }

    fn filled(&self, open: &OpenStep) -> [Option<Step>; 2] {
        let repeated = |kind, name: &LoopName, step: fn(LoopName, u32) -> Step| {
            Some(self.value(kind, name)).filter(|&copies| copies > 1).map(|copies| step(name.clone(), copies))
        };
        let tile = |names: &[LoopName], size: &dyn Fn(&LoopName) -> u32| {
            Step::Tile(names.iter().map(|name| (name.clone(), size(name))).collect())
        };
        let step = match open {
            OpenStep::Fixed(step) => step.clone(),
            OpenStep::Block(step) => {
                let mut step = step.clone();
                if let Step::Block { name, size, .. } = &mut step {
                    *size = self.value(Kind::Block, name);
                }
                step
            }
            OpenStep::Chunks(name, share) => {
                Step::Tile(vec![(name.clone(), chunk(*share, self.value(Kind::Chunks, &"")))])
            }
            OpenStep::Tile(names) => {
                tile(names, &|name| self.value(Kind::Tile, name).next_multiple_of(self.width(name)))
            }
            OpenStep::Panels(names) => tile(names, &|name| self.width(name)),
            OpenStep::Jam(name) => return [repeated(Kind::Jam, name, Step::Jam), None],
            OpenStep::Unroll(name) => return [repeated(Kind::Unroll, name, Step::Unroll), None],
            OpenStep::Vectorize(name, usual) => {
                let lanes = Some(self.value(Kind::Lanes, name)).filter(|lanes| lanes != usual);
                return [Some(Step::Vectorize(name.clone(), lanes)), repeated(Kind::Vectors, name, Step::Jam)];
            }
            OpenStep::Pad(array, line) => Step::Pad(array.clone(), line * self.value(Kind::Pad, array)),
        };
        [Some(step), None]
    }

    /// What it does, with no numbers.
    pub(super) fn phrases(&self) -> Vec<String> {
        let names = |names: &[LoopName]| names.iter().map(|name| format!(" {name}")).collect::<String>();
        let mut phrases: Vec<String> = Vec::new();
        for open in self.open_steps() {
            phrases.extend(match open {
                OpenStep::Block(Step::Block { name, period: Some(_), .. }) => Some(format!("periodic {name}")),
                OpenStep::Block(Step::Block { name, coordinates, .. }) => {
                    let overlaps = coordinates.iter().any(|it| it.reach > 0);
                    Some(if overlaps { format!("overlapped {name}") } else { name.clone() })
                }
                OpenStep::Fixed(Step::Fuse(_)) => Some("fuse".into()),
                OpenStep::Fixed(Step::Pack { array, .. }) | OpenStep::Pad(array, _) => {
                    Some(format!("{} {array}", if matches!(open, OpenStep::Pad(..)) { "pad" } else { "pack" }))
                }
                OpenStep::Fixed(Step::Interchange(..)) if self.statement.is_some() => None,
                OpenStep::Fixed(Step::At(_) | Step::Scratch(_) | Step::Approximate | Step::Unroll(..)) => None,
                OpenStep::Fixed(step) | OpenStep::Block(step) => Some(step.to_string()),
                OpenStep::Tile(tiled) => Some(format!("tile{}", names(tiled))),
                OpenStep::Jam(name) => Some(format!("jam {name}")),
                OpenStep::Vectorize(name, _) => Some(format!("vectorize {name}")),
                OpenStep::Chunks(..) | OpenStep::Panels(_) | OpenStep::Unroll(_) => None,
            });
        }
        phrases.dedup();
        phrases
    }
}

/// A fraction of a thread's share, in whole register tiles if it is long.
fn chunk(share: u32, chunks: u32) -> u32 {
    const USUAL_WIDTHS: u32 = 24;
    let size = share.div_ceil(chunks);
    if size > 4 * USUAL_WIDTHS { size.next_multiple_of(USUAL_WIDTHS) } else { size }
}
