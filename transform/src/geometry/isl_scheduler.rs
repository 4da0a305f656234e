//! Asks isl's scheduler for directions in which no dependence runs backwards, as Pluto's algorithm finds them.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_ulong};

use super::isl::{Context, Object, isl_ctx_set_max_operations, isl_val_free, isl_val_get_num_si};
use super::{Affine, Polyhedron, Var};

/// The most work for the scheduler, in isl's own count of operations: some tenths of a second.
const OPERATIONS: c_ulong = 300_000;
const LARGEST_COEFFICIENT: c_int = 4;
const LARGEST_CONSTANT: c_int = 16;
/// The limit on a constraint's constant. A larger one only says that a parameter fits its type, and would slow isl
/// down.
const HUGE: i64 = 1 << 20;
const NODE_BAND: c_int = 0;
const DIM_PARAM: c_int = 1;
const DIM_IN: c_int = 2;
const DIM_SET: c_int = 3;

// Every function here accepts a null object and passes the failure on, so only final results need checking.
unsafe extern "C" {
    fn isl_options_set_schedule_max_coefficient(ctx: Object, value: c_int) -> c_int;
    fn isl_options_set_schedule_max_constant_term(ctx: Object, value: c_int) -> c_int;
    fn isl_options_set_schedule_whole_component(ctx: Object, value: c_int) -> c_int;
    fn isl_options_set_schedule_treat_coalescing(ctx: Object, value: c_int) -> c_int;
    fn isl_union_set_read_from_str(ctx: Object, text: *const c_char) -> Object;
    fn isl_union_map_read_from_str(ctx: Object, text: *const c_char) -> Object;
    fn isl_union_map_coalesce(map: Object) -> Object;
    fn isl_union_map_copy(map: Object) -> Object;
    fn isl_schedule_constraints_on_domain(domain: Object) -> Object;
    fn isl_schedule_constraints_set_validity(constraints: Object, map: Object) -> Object;
    fn isl_schedule_constraints_set_proximity(constraints: Object, map: Object) -> Object;
    fn isl_schedule_constraints_compute_schedule(constraints: Object) -> Object;
    fn isl_schedule_get_root(schedule: Object) -> Object;
    fn isl_schedule_free(schedule: Object) -> Object;
    fn isl_schedule_node_child(node: Object, position: c_int) -> Object;
    fn isl_schedule_node_get_type(node: Object) -> c_int;
    fn isl_schedule_node_band_get_permutable(node: Object) -> c_int;
    fn isl_schedule_node_band_get_partial_schedule(node: Object) -> Object;
    fn isl_schedule_node_free(node: Object) -> Object;
    fn isl_multi_union_pw_aff_size(band: Object) -> c_int;
    fn isl_multi_union_pw_aff_get_at(band: Object, position: c_int) -> Object;
    fn isl_multi_union_pw_aff_free(band: Object) -> Object;
    fn isl_union_pw_aff_get_pw_aff_list(member: Object) -> Object;
    fn isl_union_pw_aff_free(member: Object) -> Object;
    fn isl_pw_aff_list_size(list: Object) -> c_int;
    fn isl_pw_aff_list_get_at(list: Object, position: c_int) -> Object;
    fn isl_pw_aff_list_free(list: Object) -> Object;
    fn isl_pw_aff_as_aff(function: Object) -> Object;
    fn isl_aff_dim(function: Object, kind: c_int) -> c_int;
    fn isl_aff_get_coefficient_val(function: Object, kind: c_int, position: c_int) -> Object;
    fn isl_aff_get_constant_val(function: Object) -> Object;
    fn isl_aff_get_domain_space(function: Object) -> Object;
    fn isl_aff_free(function: Object) -> Object;
    fn isl_space_get_tuple_name(space: Object, kind: c_int) -> *const c_char;
    fn isl_space_free(space: Object) -> Object;
}

pub struct Vertex {
    pub loops: Vec<Var>,
    pub domain: Polyhedron,
}

/// A dependence: pairs of iterations over the source's loops and, as [`Var::other`], the sink's.
pub struct Edge {
    pub source: usize,
    pub sink: usize,
    pub pairs: Polyhedron,
}

/// The outermost permutable band: for each direction, a function of each vertex's loops. Empty if isl finds no band, or
/// gives up.
pub fn outer_band(vertices: &[Vertex], edges: &[Edge]) -> Vec<Vec<Affine>> {
    let sets = vertices.iter().map(|vertex| &vertex.domain).chain(edges.iter().map(|edge| &edge.pairs));
    let mut params: Vec<_> = sets.flat_map(Polyhedron::vars).filter(|var| var.is_param()).collect();
    params.sort_unstable();
    params.dedup();
    let union = |parts: Vec<String>| {
        CString::new(format!("[{}] -> {{ {} }}", names(params.iter().copied()), parts.join("; "))).ok()
    };
    let tuple =
        |at: usize, seen: fn(Var) -> Var| format!("V{at}[{}]", names(vertices[at].loops.iter().copied().map(seen)));
    let domain =
        (0..vertices.len()).map(|at| format!("{} : {}", tuple(at, |var| var), condition(&vertices[at].domain)));
    let pairs = edges.iter().map(|edge| {
        format!("{} -> {} : {}", tuple(edge.source, |var| var), tuple(edge.sink, Var::other), condition(&edge.pairs))
    });
    let band = || band(&Context::new()?, &union(domain.collect())?, &union(pairs.collect())?, vertices);
    band().unwrap_or_default()
}

fn name(var: Var) -> String {
    format!("{var:?}").replace(['(', ')'], "")
}

fn names(vars: impl Iterator<Item = Var>) -> String {
    vars.map(name).collect::<Vec<_>>().join(", ")
}

/// A set in isl's syntax. Only simple constraints are kept, so the text may describe a superset.
fn condition(set: &Polyhedron) -> String {
    let set = set.projection(&|var| !matches!(var, Var::Local(_) | Var::OtherLocal(_)));
    // Factors other than 1 and -1 lead isl to cuts whose numbers grow for minutes within its limit on operations.
    let is_simple = |constraint: &&Affine| {
        let counters = constraint.vars().filter(|var| !var.is_param()).count();
        // A time loop that takes two steps at once has the bound `2 * t < steps`.
        let is_small =
            |&(var, factor): &(Var, i64)| factor.abs() == 1 || factor == -2 && counters == 1 && !var.is_param();
        constraint.constant < HUGE && counters > 0 && constraint.terms().iter().all(is_small)
    };
    let each = set.constraints().iter().filter(is_simple).map(|constraint| {
        let terms = constraint.terms().iter().map(|&(var, factor)| format!(" {factor:+}*{}", name(var)));
        format!(" and {}{} >= 0", constraint.constant, terms.collect::<String>())
    });
    format!("true{}", each.collect::<String>())
}

fn band(context: &Context, domain: &CStr, pairs: &CStr, vertices: &[Vertex]) -> Option<Vec<Vec<Affine>>> {
    let ctx = context.as_object();
    // SAFETY: the strings outlive the calls. Each object is consumed by one call, or freed after its last use.
    unsafe {
        isl_ctx_set_max_operations(ctx, OPERATIONS);
        isl_options_set_schedule_max_coefficient(ctx, LARGEST_COEFFICIENT);
        isl_options_set_schedule_max_constant_term(ctx, LARGEST_CONSTANT);
        isl_options_set_schedule_whole_component(ctx, 1);
        isl_options_set_schedule_treat_coalescing(ctx, 0);
        let pairs = isl_union_map_coalesce(isl_union_map_read_from_str(ctx, pairs.as_ptr()));
        let constraints = isl_schedule_constraints_on_domain(isl_union_set_read_from_str(ctx, domain.as_ptr()));
        let constraints = isl_schedule_constraints_set_validity(constraints, isl_union_map_copy(pairs));
        let schedule =
            isl_schedule_constraints_compute_schedule(isl_schedule_constraints_set_proximity(constraints, pairs));
        let node = isl_schedule_node_child(isl_schedule_get_root(schedule), 0);
        let is_band = isl_schedule_node_get_type(node) == NODE_BAND && isl_schedule_node_band_get_permutable(node) == 1;
        let band = if is_band { isl_schedule_node_band_get_partial_schedule(node) } else { std::ptr::null_mut() };
        let members =
            (0..isl_multi_union_pw_aff_size(band)).map(|at| member(isl_multi_union_pw_aff_get_at(band, at), vertices));
        let members = members.collect();
        isl_multi_union_pw_aff_free(band);
        isl_schedule_node_free(node);
        isl_schedule_free(schedule);
        members
    }
}

/// Reads one direction of a band as a function for each vertex. Consumes `member`, an `isl_union_pw_aff` or null.
unsafe fn member(member: Object, vertices: &[Vertex]) -> Option<Vec<Affine>> {
    let mut functions = vec![None; vertices.len()];
    // SAFETY: each object is freed after its last use.
    unsafe {
        let list = isl_union_pw_aff_get_pw_aff_list(member);
        for at in 0..isl_pw_aff_list_size(list) {
            let function = isl_pw_aff_as_aff(isl_pw_aff_list_get_at(list, at));
            if let Some((vertex, value)) = read(function, vertices) {
                functions[vertex] = Some(value);
            }
            isl_aff_free(function);
        }
        isl_pw_aff_list_free(list);
        isl_union_pw_aff_free(member);
    }
    functions.into_iter().collect()
}

/// Reads an `isl_aff`, or null, as a vertex and a function of its loops. `None` if it involves a parameter.
unsafe fn read(function: Object, vertices: &[Vertex]) -> Option<(usize, Affine)> {
    // SAFETY: the name is read before the space that owns it is freed, and each value is freed once read.
    unsafe {
        let number = |value: Object| -> c_long {
            let number = isl_val_get_num_si(value);
            isl_val_free(value);
            number
        };
        let coefficient = |kind, at| number(isl_aff_get_coefficient_val(function, kind, at));
        let space = isl_aff_get_domain_space(function);
        let name = isl_space_get_tuple_name(space, DIM_SET);
        let vertex =
            (!name.is_null()).then(|| CStr::from_ptr(name).to_str().ok()?.strip_prefix('V')?.parse::<usize>().ok());
        isl_space_free(space);
        let vertex = vertex.flatten()?;
        let terms =
            (0..).zip(&vertices.get(vertex)?.loops).map(|(at, &var)| Affine::from(var) * coefficient(DIM_IN, at));
        let value = terms.fold(Affine::from(number(isl_aff_get_constant_val(function))), |sum, term| sum + term);
        (0..isl_aff_dim(function, DIM_PARAM)).all(|at| coefficient(DIM_PARAM, at) == 0).then_some((vertex, value))
    }
}
