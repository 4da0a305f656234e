//! The values that are fixed while a region runs: read from the source, or derived from those.

use crate::ast::BinaryOp;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Atom, Condition, Index, Param, Role, Rounding, Source};
use crate::types::{DataModel, Scalar};

#[derive(Clone)]
pub struct Params {
    pub model: DataModel,
    pub list: Vec<Param>,
    /// The constraints that the parameters' types and definitions imply.
    known: Polyhedron,
}

pub fn is_param(atom: &Atom) -> bool {
    matches!(atom, Atom::Var(Var::Param(_)))
}

impl Params {
    pub fn new(model: DataModel) -> Self {
        Self { model, list: Vec::new(), known: Polyhedron::default() }
    }

    pub fn get(&self, var: Var) -> Option<&Param> {
        if let Var::Param(number) = var { self.list.get(number as usize) } else { None }
    }

    pub fn known(&self) -> &Polyhedron {
        &self.known
    }

    /// The constraints that fix each parameter at the value which the source gives it in this build, if any.
    pub fn hinted(&self) -> Polyhedron {
        let hints = (0..).zip(&self.list).filter_map(|(at, param)| Some(Affine::from(Var::Param(at)) - param.hint?));
        hints.flat_map(|difference| [difference.clone(), -difference]).collect()
    }

    /// `set`, with what is known of the parameters that it mentions.
    pub fn with_facts(&self, set: &Polyhedron, also: &dyn Fn(Var) -> bool) -> Polyhedron {
        let relevant = |fact: &&Affine| fact.vars().any(|var| set.mentions(var) || also(var));
        set.with_all(self.known.constraints().iter().filter(relevant).cloned())
    }

    /// `set` without the constraints that always hold.
    pub fn without_facts(&self, set: &Polyhedron) -> Polyhedron {
        set.gist(&self.with_facts(&Polyhedron::default(), &|var| set.mentions(var)))
    }

    fn intern(&mut self, name: String, ty: Scalar, source: Source, hint: Option<i64>) -> u32 {
        let known = self.list.iter().position(|param| param.source == source && param.ty == ty);
        known.unwrap_or_else(|| {
            self.list.push(Param { name, ty, source, role: Role::Unused, hint });
            self.list.len() - 1
        }) as u32
    }

    /// The number of the parameter that is the value of a C expression just before the region.
    pub fn read(&mut self, name: &str, text: &str, ty: Scalar, hint: Option<i64>) -> u32 {
        let number = self.intern(name.to_owned(), ty, Source::Text(text.to_owned()), hint);
        let value = Affine::from(Var::Param(number));
        if !ty.is_float() {
            let (least, greatest) = self.model.range(ty);
            if self.model.bytes(ty) < 8 {
                self.known.require(-value.clone() + greatest as i64);
                self.known.require(value - least as i64);
            } else if least == 0 {
                self.known.require(value);
            }
        }
        number
    }

    /// Records a lower bound that the site ensures for a parameter.
    pub fn bound_below(&mut self, param: Var, least: i64) {
        self.known.require(Affine::from(param) - least);
    }

    /// A parameter for a size that the compiler gives, which is never negative.
    pub fn size(&mut self, name: &str, text: &str, hint: Option<i64>) -> Index {
        let size = Var::Param(self.read(name, text, Scalar::Long, hint));
        self.known.require(size.into());
        size.into()
    }

    fn name(&self, index: &Index) -> String {
        index.describe(&|var| self.get(var).expect("only polynomials of parameters are named").name.clone())
    }

    /// The value of a polynomial in this build, if the source fixes it.
    pub fn hint(&self, index: &Index) -> Option<i64> {
        index.substitute(&|var| self.get(var)?.hint.map(Index::from)).as_constant()
    }

    /// The values that this build gives to parameters.
    pub fn constants(&self) -> Polyhedron {
        let hints =
            (0..).zip(&self.list).filter_map(|(number, param)| Some(Affine::from(Var::Param(number)) - param.hint?));
        hints.fold(Polyhedron::default(), |all, difference| all.with_zero(difference))
    }

    /// `index`, with the products in place of the parameters that [`Self::linear`] has derived for them.
    pub fn expanded(&self, index: &Index) -> Index {
        index.substitute(&|var| {
            if let Source::Product(product) = &self.get(var)?.source { Some(product.clone()) } else { None }
        })
    }

    /// `index`, with a derived parameter for each product of parameters.
    pub fn linear(&mut self, index: &Index) -> Index {
        let (products, rest) = index.partition(|monomial| monomial.len() > 1 && monomial.iter().all(is_param));
        let rest = rest.map_atoms(&mut |atom| match atom {
            Atom::Select(select) => {
                let condition = select.0.map(&mut |operand| self.linear(operand));
                Index::select(condition, self.linear(&select.1), self.linear(&select.2))
            }
            Atom::Quotient(numerator, divisor, rounding) => self.linear(numerator).quotient(*divisor, *rounding),
            _ => atom.clone().into(),
        });
        products.terms().fold(rest, |sum, (monomial, coefficient)| {
            let product = Index::term(monomial.clone(), 1);
            let (name, hint) = (self.name(&product), self.hint(&product));
            let param = Var::Param(self.intern(name, Scalar::Long, Source::Product(product), hint));
            sum + Index::from(param) * coefficient
        })
    }

    /// `index`, with a derived parameter for each choice that only parameters make.
    pub fn without_choices(&mut self, index: &Index) -> Index {
        index.map_atoms(&mut |atom| {
            let param = match atom {
                Atom::Quotient(numerator, divisor, Rounding::TowardZero) => {
                    self.derive(BinaryOp::Div, numerator, &(*divisor).into())
                }
                _ => self.choice(atom),
            };
            param.unwrap_or_else(|| atom.clone().into())
        })
    }

    fn choice(&mut self, atom: &Atom) -> Option<Index> {
        let (Atom::Select(select), true) = (atom, atom.is_invariant()) else { return None };
        let [then, otherwise] = [&select.1, &select.2].map(|arm| self.without_choices(arm));
        let chosen = self.indicator(&select.0)? * (then - otherwise.clone()) + otherwise;
        let (name, hint) = (format!("({})", self.name(&atom.clone().into())), self.hint(&atom.clone().into()));
        let is_polynomial = chosen.atoms().all(is_param);
        is_polynomial.then(|| Var::Param(self.intern(name, Scalar::Long, Source::Product(chosen), hint)).into())
    }

    /// A polynomial that is 1 where a condition on parameters holds, and otherwise 0.
    fn indicator(&mut self, condition: &Condition) -> Option<Index> {
        match condition {
            Condition::NonNegative(value) => self.derive(BinaryOp::Ge, value, &Index::default()),
            Condition::All(parts) => {
                parts.iter().try_fold(Index::from(1), |all, part| Some(all * self.indicator(part)?))
            }
            Condition::Any(_) => Some(-self.indicator(&condition.negated())? + 1),
        }
    }

    /// `left op right` as a parameter, if both are polynomials of parameters.
    pub fn derive(&mut self, op: BinaryOp, left: &Index, right: &Index) -> Option<Index> {
        if !left.atoms().chain(right.atoms()).all(is_param) {
            return None;
        }
        let grouped = |index: &Index| match index.as_constant().is_some() || index.is_single_atom() {
            true => self.name(index),
            false => format!("({})", self.name(index)),
        };
        let name = format!("({} {} {})", grouped(left), op.spelling(), grouped(right));
        let hint = self.hint(left).zip(self.hint(right)).and_then(|(left, right)| match op {
            BinaryOp::Div => left.checked_div(right),
            BinaryOp::Shr => left.checked_shr(right.try_into().ok()?),
            _ => None,
        });
        let source = Source::Operation(op, self.linear(left), self.linear(right));
        let param = Var::Param(self.intern(name, Scalar::Long, source, hint));
        self.known = self.known.and(&self.definition(param, &Polyhedron::default()));
        Some(param.into())
    }

    /// The constraints that tie a quotient by a constant to its numerator, where `context` holds.
    pub fn definition(&self, param: Var, context: &Polyhedron) -> Polyhedron {
        let tie = || {
            let Source::Operation(op, left, right) = &self.get(param)?.source else { return None };
            let (numerator, constant) = (left.as_affine()?, right.as_constant()?);
            let (divisor, rounds_down) = match op {
                BinaryOp::Div if constant > 0 => (constant, context.implies(&numerator)),
                BinaryOp::Shr if (0..24).contains(&constant) => (1 << constant, true),
                _ => return None,
            };
            let rest = numerator - Affine::from(param) * divisor;
            Some([rest.clone() + if rounds_down { 0 } else { divisor - 1 }, -rest + (divisor - 1)])
        };
        tie().into_iter().flatten().collect()
    }

    /// Whether `var` is, or is derived from, a parameter that passes `test`.
    pub fn depends_on(&self, var: Var, test: &dyn Fn(&Param) -> bool) -> bool {
        let inner = |index: &Index| index.any_var(&|var| self.depends_on(var, test));
        self.get(var).is_some_and(|param| match &param.source {
            Source::Text(_) | Source::Least(_) | Source::Greatest(_) => test(param),
            Source::Product(product) => inner(product),
            Source::Operation(_, left, right) => inner(left) || inner(right),
        })
    }

    /// The C expressions that a parameter's value comes from.
    pub fn texts_in(&self, var: Var) -> Vec<String> {
        let of = |indices: &[&Index]| {
            indices.iter().flat_map(|index| index.vars()).flat_map(|var| self.texts_in(var)).collect()
        };
        match self.get(var).map(|param| &param.source) {
            Some(Source::Text(text)) => vec![text.clone()],
            Some(Source::Product(product)) => of(&[product]),
            Some(Source::Operation(_, left, right)) => of(&[left, right]),
            Some(Source::Least(_) | Source::Greatest(_)) | None => Vec::new(),
        }
    }

    pub fn is_derived(&self, var: Var) -> bool {
        self.get(var).is_some_and(|param| !matches!(param.source, Source::Text(_)))
    }

    /// A C expression to evaluate before the region, if `index` is a polynomial of values read from the source.
    pub fn spell(&self, index: &Index) -> Option<String> {
        let is_read = index.atoms().all(is_param) && !index.any_var(&|var| self.is_derived(var));
        let text = |var| match self.get(var).map(|param| &param.source) {
            Some(Source::Text(text)) if index.is_single_atom() => text.clone(),
            Some(Source::Text(text)) => format!("(long){text}"),
            _ => String::new(),
        };
        is_read.then(|| index.describe(&text))
    }
}
