//! Asks isl whether a set of affine constraints has an integer solution.
//!
//! An isl context is not thread-safe, so each thread has its own.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{c_int, c_long, c_uint, c_ulong, c_void};

use super::{Affine, Var};

/// The most work that one query may take, in isl's own count of operations.
const OPERATIONS_PER_QUESTION: c_ulong = 200_000;
const REMEMBERED_ANSWERS: usize = 30_000;

const ON_ERROR_CONTINUE: c_int = 1;
const DIM_CONSTANT: c_int = 0;
const DIM_PARAM: c_int = 1;
const DIM_SET: c_int = 3;
const DIM_DIV: c_int = 4;

pub(super) type Object = *mut c_void;

// Every function here accepts a null object and then returns null or -1, so only final results need checking.
unsafe extern "C" {
    fn isl_ctx_alloc() -> Object;
    fn isl_ctx_free(ctx: Object);
    pub(super) fn isl_ctx_set_max_operations(ctx: Object, operations: c_ulong);
    fn isl_ctx_reset_operations(ctx: Object);
    fn isl_ctx_reset_error(ctx: Object);
    fn isl_options_set_on_error(ctx: Object, value: c_int) -> c_int;
    fn isl_space_set_alloc(ctx: Object, params: c_uint, dims: c_uint) -> Object;
    fn isl_mat_alloc(ctx: Object, rows: c_uint, columns: c_uint) -> Object;
    fn isl_mat_set_element_si(mat: Object, row: c_int, column: c_int, value: c_int) -> Object;
    fn isl_mat_set_element_val(mat: Object, row: c_int, column: c_int, value: Object) -> Object;
    fn isl_val_int_from_si(ctx: Object, value: c_long) -> Object;
    pub(super) fn isl_val_get_num_si(value: Object) -> c_long;
    pub(super) fn isl_val_free(value: Object) -> Object;
    fn isl_basic_set_from_constraint_matrices(
        space: Object,
        equalities: Object,
        inequalities: Object,
        first: c_int,
        second: c_int,
        third: c_int,
        fourth: c_int,
    ) -> Object;
    fn isl_basic_set_is_empty(set: Object) -> c_int;
    fn isl_basic_set_sample_point(set: Object) -> Object;
    fn isl_basic_set_free(set: Object) -> Object;
    fn isl_point_is_void(point: Object) -> c_int;
    fn isl_point_get_coordinate_val(point: Object, kind: c_int, position: c_int) -> Object;
    fn isl_point_free(point: Object) -> Object;
}

pub(super) struct Context(Object);

impl Context {
    pub(super) fn new() -> Option<Self> {
        // SAFETY: the context is configured only once it is known not to be null.
        unsafe {
            let ctx = isl_ctx_alloc();
            (!ctx.is_null()).then(|| {
                isl_options_set_on_error(ctx, ON_ERROR_CONTINUE);
                isl_ctx_set_max_operations(ctx, OPERATIONS_PER_QUESTION);
                Self(ctx)
            })
        }
    }

    pub(super) fn as_object(&self) -> Object {
        self.0
    }

    /// Builds an `isl_basic_set`, which the caller owns. Null on failure.
    fn set(&self, constraints: &[Affine], vars: &[Var]) -> Object {
        let columns = vars.len() as c_uint + 1;
        // SAFETY: every element of the matrix is set, and each object is consumed by the call that it is given to.
        unsafe {
            isl_ctx_reset_error(self.0);
            isl_ctx_reset_operations(self.0);
            let mut matrix = isl_mat_alloc(self.0, constraints.len() as c_uint, columns);
            for (row, constraint) in (0..).zip(constraints) {
                let values = vars.iter().map(|&var| constraint.coefficient(var)).chain([constraint.constant]);
                for (column, value) in (0..).zip(values) {
                    matrix = match c_int::try_from(value) {
                        Ok(small) => isl_mat_set_element_si(matrix, row, column, small),
                        Err(_) => isl_mat_set_element_val(matrix, row, column, isl_val_int_from_si(self.0, value)),
                    };
                }
            }
            let space = isl_space_set_alloc(self.0, 0, columns - 1);
            let none = isl_mat_alloc(self.0, 0, columns);
            isl_basic_set_from_constraint_matrices(space, none, matrix, DIM_SET, DIM_PARAM, DIM_DIV, DIM_CONSTANT)
        }
    }

    fn is_empty(&self, constraints: &[Affine]) -> bool {
        let set = self.set(constraints, &vars_of(constraints));
        // SAFETY: the set is ours, and is freed after its last use.
        unsafe {
            let answer = isl_basic_set_is_empty(set);
            isl_basic_set_free(set);
            answer == 1
        }
    }

    fn sample(&self, constraints: &[Affine]) -> Option<Vec<(Var, i64)>> {
        let vars = vars_of(constraints);
        // SAFETY: sampling consumes the set; the point and its coordinates are freed after their last use.
        unsafe {
            let point = isl_basic_set_sample_point(self.set(constraints, &vars));
            let coordinate = |(position, &var)| {
                let value = isl_point_get_coordinate_val(point, DIM_SET, position);
                let number = isl_val_get_num_si(value);
                isl_val_free(value);
                (var, number)
            };
            let found = (isl_point_is_void(point) == 0).then(|| (0..).zip(&vars).map(coordinate).collect());
            isl_point_free(point);
            found
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: no object outlives the method that made it.
        unsafe { isl_ctx_free(self.0) }
    }
}

fn vars_of(constraints: &[Affine]) -> Vec<Var> {
    let mut vars: Vec<Var> = constraints.iter().flat_map(Affine::vars).collect();
    vars.sort_unstable();
    vars.dedup();
    vars
}

thread_local! {
    static CONTEXT: Option<Context> = Context::new();
    static ANSWERS: RefCell<HashMap<Vec<Affine>, bool>> = RefCell::default();
    static QUERY_BUDGET: Cell<u64> = const { Cell::new(u64::MAX) };
}

/// Runs `work`, or gives `None` if it asks isl more than `questions`. Past that budget nothing more is proved, so
/// `work` ends soon. Cached answers count too, so the outcome does not depend on what ran before.
pub fn with_query_budget<T>(questions: u64, work: impl FnOnce() -> T) -> Option<T> {
    let before = QUERY_BUDGET.replace(questions);
    let result = work();
    (QUERY_BUDGET.replace(before) > 0).then_some(result)
}

pub fn has_query_budget() -> bool {
    QUERY_BUDGET.get() > 0
}

/// Whether isl proves that the constraints have no integer solution. False also if it gives up.
pub fn is_empty(constraints: &[Affine]) -> bool {
    QUERY_BUDGET.set(QUERY_BUDGET.get().saturating_sub(1));
    if !has_query_budget() {
        return false;
    }
    ANSWERS.with_borrow_mut(|answers| {
        if let Some(&known) = answers.get(constraints) {
            return known;
        }
        if answers.len() >= REMEMBERED_ANSWERS {
            answers.clear();
        }
        let empty = CONTEXT.with(|context| context.as_ref().is_some_and(|context| context.is_empty(constraints)));
        answers.insert(constraints.to_vec(), empty);
        empty
    })
}

pub fn sample(constraints: &[Affine]) -> Option<Vec<(Var, i64)>> {
    CONTEXT.with(|context| context.as_ref()?.sample(constraints))
}
