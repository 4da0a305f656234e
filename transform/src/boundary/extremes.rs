//! Scans the arrays that hold subscripts for their least and greatest elements.

use super::params::{Tests, failing};
use crate::model::{ArrayId, Kernel, LARGEST_PARAM, Source};

/// Each scanned array, with the parameters that take its least and greatest element.
pub fn scanned(kernel: &Kernel) -> Vec<(ArrayId, usize, usize)> {
    let number = |source: Source| kernel.params.iter().position(|param| param.source == source);
    let arrays = (0..kernel.arrays.len()).map(ArrayId);
    arrays.filter_map(|array| Some((array, number(Source::Least(array))?, number(Source::Greatest(array))?))).collect()
}

impl Tests<'_> {
    /// Adds the scans for the least and greatest subscripts, which are safe only once the sizes have passed their
    /// tests.
    pub(super) fn find_extremes(&mut self) {
        let scans =
            scanned(self.boundary.kernel).into_iter().map(|(array, least, greatest)| self.scan(array, least, greatest));
        self.section("The range of the subscripts that are read from memory.", scans.collect());
    }

    fn scan(&self, id: ArrayId, least: usize, greatest: usize) -> String {
        let (nt, array) = (self.nt, &self.boundary.kernel[id]);
        let (low, high, element) = (format!("{nt}low{}", id.0), format!("{nt}high{}", id.0), format!("{nt}element"));
        let (loops, offset) = self.loops_over(&array.dims, 0);
        let too_large = failing(format!("{low} > {high} || {low} < -{LARGEST_PARAM} || {high} > {LARGEST_PARAM}"));
        format!(
            "long {low} = __LONG_MAX__, {high} = -__LONG_MAX__;\n{} {{\n    \
             const long {element} = (long)((const {} *){nt}call->{nt}a{})[{offset}];\n    \
             {low} = {element} < {low} ? {element} : {low};\n    {high} = {element} > {high} ? {element} : {high};\n}}\n\
             {too_large}\n{} = {low};\n{} = {high};",
            loops.join("\n"),
            array.element.spelling(),
            id.0,
            self.local(least),
            self.local(greatest),
        )
    }
}
