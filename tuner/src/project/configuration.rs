//! A value for some of the parameters of a function's compilation.

use std::fmt;
use std::str::FromStr;

use nestune_transform::{Dialect, Flags, Step};
use serde::{Deserialize, Serialize};

use crate::space::Space;

/// So many of the models' structures can be a function's loop recipe.
pub(crate) const RECIPES: u8 = 3;
/// A configuration must cost less than this, relative to the default, to be worth writing.
const WORTHWHILE: f64 = 0.98;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Configuration {
    pub(crate) flags: Flags,
    /// The rank of the structure that each loop nest gets, from 0.
    pub(crate) recipe: Option<u8>,
}

impl Configuration {
    /// Each that changes one parameter.
    pub fn singles(dialect: Dialect) -> Vec<Self> {
        let recipes = (0..RECIPES).map(|rank| Self { recipe: Some(rank), ..Self::default() });
        Flags::singles(dialect).map(|flags| Self { flags, recipe: None }).chain(recipes).collect()
    }

    /// The cheapest, or else the default. Of equals, the one that changes least.
    pub fn best(costs: impl IntoIterator<Item = (Self, Option<f64>)>) -> Self {
        let worthwhile = costs.into_iter().filter_map(|(it, cost)| Some((cost.filter(|&cost| cost < WORTHWHILE)?, it)));
        let order = |it: &Self| (it.changes(), *it);
        worthwhile.min_by(|a, b| a.0.total_cmp(&b.0).then(order(&a.1).cmp(&order(&b.1)))).unwrap_or_default().1
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn changes(&self) -> usize {
        self.flags.len() + usize::from(self.recipe.is_some())
    }

    /// `None` if they give one parameter two values.
    pub(crate) fn union(self, other: Self) -> Option<Self> {
        let agree = self.recipe.zip(other.recipe).is_none_or(|(a, b)| a == b);
        agree.then_some(Self { flags: self.flags.union(other.flags)?, recipe: self.recipe.or(other.recipe) })
    }

    /// As near as steps come to it for one region, which has a function of its own.
    pub(crate) fn region_steps(self, space: &Space) -> Vec<Step> {
        let mut steps = self.recipe.map(|rank| space.seeded_steps(rank.into())).unwrap_or_default();
        steps.extend((self.flags.vectorizes() && steps.is_empty()).then_some(Step::Autovectorize));
        steps.extend(Some(self.flags.for_region()).filter(|flags| !flags.is_empty()).map(Step::Optimize));
        steps
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let recipe = self.recipe.map(|rank| format!("recipe={}", rank + 1)).unwrap_or_default();
        formatter.pad(if self.is_default() { "default".into() } else { format!("{recipe} {}", self.flags) }.trim())
    }
}

impl FromStr for Configuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_whitespace().filter(|word| *word != "default").try_fold(Self::default(), |all, word| {
            let own = match (0..RECIPES).find(|rank| word == format!("recipe={}", rank + 1)) {
                None => Self { flags: word.parse::<Flags>().map_err(|error| error.to_string())?, recipe: None },
                recipe => Self { recipe, ..Self::default() },
            };
            all.union(own).ok_or_else(|| format!("`{word}` sets a parameter that is already set"))
        })
    }
}

impl TryFrom<String> for Configuration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Configuration> for String {
    fn from(configuration: Configuration) -> Self {
        configuration.to_string()
    }
}
