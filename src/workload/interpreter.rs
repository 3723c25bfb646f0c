//! The reference interpreter. It computes single elements of a workload in f64, each with its tolerance.

use rustc_hash::FxHashMap;

use super::expected::{TINY, Truth};
use super::point::{IndexEvaluator, Location};
use super::summation::Summation;
use super::{
    Arithmetic, Array, Condition, DType, ExpectedValue, Expr, Index, Ranking, ReduceOp, TensorId, Var,
    Workload,
};

/// When this many computed elements are cached, the cache is emptied. It bounds memory near 25 MB.
const MOST_CACHED: usize = 900_000;
/// What computing and caching an element costs, where a node of an expression is one step.
const STEPS_TO_CACHE: u64 = 4;

pub struct Interpreter<'a> {
    workload: &'a Workload,
    /// By tensor; absent for those that are computed.
    given: Vec<Option<&'a Array>>,
    /// By element and tensor, as one number.
    cache: FxHashMap<u64, ExpectedValue>,
    /// By [`Var::id`]. A tensor reads only earlier ones, so no variable is in use twice at once.
    variables: Vec<i64>,
    steps: u64,
    step_limit: u64,
    has_underflowed: bool,
}

impl<'a> Interpreter<'a> {
    /// `inputs` has one array for each input and weight, in declaration order.
    pub fn new(workload: &'a Workload, inputs: &'a [Array]) -> Interpreter<'a> {
        let mut inputs = inputs.iter();
        let mut next_input = || inputs.next().expect("an array for each input and weight");
        let given = workload.tensors.iter().map(|tensor| tensor.definition.is_none().then(&mut next_input));
        Interpreter {
            workload,
            given: given.collect(),
            cache: FxHashMap::default(),
            variables: vec![0; workload.variable_names.len()],
            steps: 0,
            step_limit: u64::MAX,
            has_underflowed: false,
        }
    }

    /// After this many steps in all, whatever is still to be computed is unknown.
    pub fn with_step_limit(self, step_limit: u64) -> Interpreter<'a> {
        Interpreter { step_limit, ..self }
    }

    /// The work done so far, roughly in expression nodes.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps > self.step_limit
    }

    /// Whether some value was too small for a normal f32, which makes many processors very slow.
    pub fn has_underflowed(&self) -> bool {
        self.has_underflowed
    }

    /// Every output in full, as its type stores it. This suits small workloads only.
    pub fn outputs(&mut self) -> Vec<Array> {
        let outputs = self.workload.outputs().map(|(id, tensor)| {
            let values = (0..tensor.elements() as usize).map(|at| self.element(id, at).value);
            Array::from_values(tensor.dtype, values)
        });
        outputs.collect()
    }

    /// The element at a row-major offset.
    pub fn element(&mut self, id: TensorId, at: usize) -> ExpectedValue {
        self.at(id, at as i64)
    }

    /// An intermediate tensor may have more elements than a `usize` counts.
    #[inline]
    fn at(&mut self, id: TensorId, at: i64) -> ExpectedValue {
        match self.given[id.0] {
            Some(array) => ExpectedValue::given(array.get(at as usize)),
            None => self.computed(id, at),
        }
    }

    fn computed(&mut self, id: TensorId, at: i64) -> ExpectedValue {
        let key = (at * self.given.len() as i64) as u64 + id.0 as u64;
        if let Some(expected) = self.cache.get(&key) {
            return *expected;
        }
        self.steps += STEPS_TO_CACHE;
        if self.is_exhausted() {
            return ExpectedValue::UNKNOWN;
        }
        let tensor = self.workload.tensor(id);
        let definition = tensor.definition.as_ref().expect("a tensor is given or defined");
        let mut rest = at;
        for axis in definition.axes.iter().rev() {
            self.variables[axis.id as usize] = rest % axis.extent;
            rest /= axis.extent;
        }
        let arithmetic = tensor.dtype.arithmetic();
        let expected = self.value(&definition.body, arithmetic).stored_as(arithmetic, tensor.dtype);
        if self.cache.len() == MOST_CACHED {
            self.cache.clear();
        }
        self.cache.insert(key, expected);
        expected
    }

    fn value(&mut self, expr: &Expr, arithmetic: Arithmetic) -> ExpectedValue {
        self.steps += 1;
        let expected = match expr {
            Expr::Const(number) => return ExpectedValue::given((*number).into()),
            Expr::Int(index) => match self.index(index) {
                Some(number) => ExpectedValue::exact(number as f64).read_as(arithmetic),
                None => ExpectedValue::UNKNOWN,
            },
            Expr::Read(read) => match (self.locate(read.tensor, &read.indices), &read.fallback) {
                (Some(Location::At(at)), _) if self.workload.tensor(read.tensor).dtype.is_integer() => {
                    self.at(read.tensor, at).read_as(arithmetic)
                }
                (Some(Location::At(at)), _) => self.at(read.tensor, at),
                (Some(Location::Outside), Some(fallback)) => self.value(fallback, arithmetic),
                _ => ExpectedValue::UNKNOWN,
            },
            Expr::Unary(op, operand) => self.value(operand, arithmetic).unary(*op, arithmetic),
            Expr::Binary(op, a, b) => {
                self.value(a, arithmetic).binary(*op, self.value(b, arithmetic), arithmetic)
            }
            Expr::If(condition, chosen, otherwise) => {
                let Truth { holds, is_certain } = self.truth(condition);
                let (taken, other) = if holds { (chosen, otherwise) } else { (otherwise, chosen) };
                let taken = self.value(taken, arithmetic);
                if is_certain { taken } else { taken.or(self.value(other, arithmetic)) }
            }
            Expr::Reduce(op, vars, body) => self.reduce(*op, vars, body, arithmetic),
            Expr::Rank(ranking) => self.rank(ranking).read_as(arithmetic),
            Expr::Convert(from, to, operand) => {
                let stored = self.value(operand, *from).stored_as(*from, *to);
                if to.is_integer() { stored.read_as(arithmetic) } else { stored }
            }
        };
        self.has_underflowed |= expected.value != 0.0 && expected.value.abs() < TINY;
        expected
    }

    #[inline(never)] // Keeps the accumulators out of the frames of `value`, which nest deeply.
    fn reduce(&mut self, op: ReduceOp, vars: &[Var], body: &Expr, arithmetic: Arithmetic) -> ExpectedValue {
        let (mut sum, mut combined) =
            (Summation::default(), self.value(&op.identity(arithmetic), arithmetic));
        let order_matters = (op, arithmetic) == (ReduceOp::Sum, Arithmetic::Float);
        vars.iter().for_each(|var| self.variables[var.id as usize] = 0);
        loop {
            let term = self.value(body, arithmetic);
            if !term.is_known() || self.is_exhausted() {
                return ExpectedValue::UNKNOWN;
            }
            if order_matters {
                sum.add(term);
            } else {
                combined = combined.binary(op.combiner(), term, arithmetic);
            }
            if !self.advance(vars) {
                return if order_matters { sum.total() } else { combined };
            }
        }
    }

    /// It is unknown if rounding could move any key past the one that has the rank.
    #[inline(never)]
    fn rank(&mut self, ranking @ Ranking { var, arithmetic, key, rank, .. }: &Ranking) -> ExpectedValue {
        let mut keys = Vec::new();
        for position in 0..var.extent {
            self.variables[var.id as usize] = position;
            let key = self.value(key, *arithmetic);
            if !key.is_known() || self.is_exhausted() {
                return ExpectedValue::UNKNOWN;
            }
            keys.push((ranking.lateness(key.value), position, key.tolerance));
        }
        let Some(rank) = self.index(rank).filter(|rank| (0..var.extent).contains(rank)) else {
            return ExpectedValue::UNKNOWN;
        };
        let (earlier, &mut (own, position, tolerance), later) =
            keys.select_nth_unstable_by(rank as usize, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let is_apart = |&(other, _, more): &(f64, i64, f64)| {
            tolerance + more == 0.0 || (other - own).abs() > tolerance + more
        };
        if earlier.iter().chain(&*later).all(is_apart) {
            ExpectedValue::exact(position as f64)
        } else {
            ExpectedValue::UNKNOWN
        }
    }

    fn truth(&mut self, condition: &Condition) -> Truth {
        self.steps += 1;
        match condition {
            Condition::NonNegative(index) => {
                let holds = self.index(index).map(|number| number >= 0).or_else(|| {
                    let (a, b, is_negated) = index.sides();
                    Some((self.index(&a)? >= self.index(&b)?) != is_negated)
                });
                Truth { holds: holds == Some(true), is_certain: holds.is_some() }
            }
            Condition::Compare(comparison, arithmetic, a, b) => {
                self.value(a, *arithmetic).compare(*comparison, self.value(b, *arithmetic))
            }
            Condition::And(a, b) => self.truth(a).and(self.truth(b)),
            Condition::Or(a, b) => self.truth(a).negated().and(self.truth(b).negated()).negated(),
            Condition::Not(inner) => self.truth(inner).negated(),
        }
    }
}

impl<'a> IndexEvaluator<'a> for Interpreter<'a> {
    fn variable(&mut self, var: Var) -> &mut i64 {
        &mut self.variables[var.id as usize]
    }

    fn shape(&self, tensor: TensorId) -> &'a [i64] {
        &self.workload.tensor(tensor).shape
    }

    /// `None` if kernels may disagree on it.
    fn gather(&mut self, tensor: TensorId, at: i64) -> Option<i64> {
        let element = self.at(tensor, at);
        (element.tolerance == 0.0).then_some(element.value as i64)
    }

    /// A gathered value may make an index overflow the 32 bits that kernels have.
    fn is_certain(&self, index: &Index, value: i64, has_overflowed: bool) -> bool {
        !has_overflowed && (i32::try_from(value).is_ok() || index.range().fits(DType::U32))
    }

    fn count_step(&mut self) {
        self.steps += 1;
    }
}
