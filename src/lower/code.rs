//! The loop IR after unrolling: loops and stores around values that are each computed once.

use super::level::MAX_SHUFFLED_LANES;
use super::nest::{KernelArray, Scalar};
use crate::hardware::Hardware;
use crate::schedule::DotProduct;
use crate::workload::{BinaryOp, Comparison, ReduceOp, TensorId, UnaryOp};

/// A scheduled workload, ready to be printed in any dialect.
#[derive(Clone, Debug)]
pub struct Lowered {
    pub arrays: Vec<KernelArray>,
    /// The caller's inputs, weights and outputs, in declaration order.
    pub interface: Vec<TensorId>,
    /// Run once, when the weights are known.
    pub prepare: Vec<Kernel>,
    pub run: Vec<Kernel>,
    pub hardware: Hardware,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub output: TensorId,
    /// It only prepares a weight, so its speed hardly matters.
    pub runs_once: bool,
    /// Its stores into its output are updates.
    pub updates: bool,
    pub workgroups: i64,
    pub invocations: i64,
    pub workgroup_bytes: i64,
    /// The buffers and workgroup arrays that the body uses.
    pub bindings: Vec<Binding>,
    pub values: Vec<SsaValue>,
    /// The register tile that each variable belongs to.
    pub variables: Vec<TensorId>,
    pub body: Vec<Instruction>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binding {
    pub array: TensorId,
    /// Indices count in units of this many elements. Where vectors must be aligned, loads and stores move that many.
    pub width: i64,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    /// Computes a value, after its operands and in the outermost loop that has them.
    Let(ValueId),
    /// Declares a variable, which carries a value round a loop.
    Declare { variable: usize, value: ValueId },
    /// Assigns to a variable.
    Set { variable: usize, value: ValueId },
    /// Writes to a buffer or to workgroup memory, unless there is a guard and it is false. An update combines the value
    /// with what is there.
    Store {
        array: TensorId,
        index: ValueId,
        value: ValueId,
        guard: Option<ValueId>,
        update: Option<ReduceOp>,
    },
    /// The counter runs over `0..trips`.
    Loop { counter: ValueId, trips: ValueId, body: Vec<Instruction> },
    /// Ends the workgroup unless a condition holds.
    LeaveUnless(ValueId),
    /// Asks for an element in this level of the cache.
    Prefetch { array: TensorId, index: ValueId, cache: u8 },
    /// Waits for the workgroup's other invocations.
    Barrier,
}

/// A position in [`Kernel::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SsaValue {
    pub op: Op,
    pub operands: Vec<ValueId>,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: i64,
}

/// Operands have the result's lanes, except that a selection's condition may be a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of an f32.
    Float(u32),
    /// A part of an address may pass an i32. Where integers are that narrow it wraps, as its sum does.
    Int(i64),
    Bool(bool),
    WorkgroupNumber,
    InvocationNumber,
    /// The counter of the loop with this number.
    Counter(usize),
    /// What a variable holds between two changes, which `epoch` tells apart.
    Variable {
        variable: usize,
        epoch: usize,
    },
    Integer(IntegerOp),
    /// Compares integers.
    AtLeast,
    /// To the value's type. Between integers it keeps 32 bits, and from a float it truncates and saturates.
    Convert,
    /// From a float that is known to fit an i32, or is NaN, which gives zero in the low 16 bits.
    Truncate,
    /// The same, but to the nearest integer, and a tie to the even one.
    Nearest,
    /// The float that has a mask's exponent, and those of an integer's mantissa bits that the mask has.
    /// Only a vector from [`Op::LoadWords`] needs it.
    FloatOfBits,
    RoundToF16,
    /// Hides a product from the compiler, which could otherwise fuse it into an addition without rounding it.
    RoundToF32,
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// The `Min` or `Max` of a value and a constant that is not NaN, which makes it free to keep the value's NaN.
    Clamp(BinaryOp),
    /// `a × b + c`
    MultiplyAdd,
    /// The products of the integers in two words, added to a third.
    Dot(DotProduct),
    Compare(Comparison),
    And,
    Or,
    Not,
    /// A condition, the value where it holds, and the value elsewhere.
    Select,
    /// A vector of its operands, or of its one operand in every lane.
    Pack,
    Lane(usize),
    /// The number of each lane.
    LaneNumbers,
    /// The elements at `first`, `first + step` and so on of a run, given the vectors that begin and
    /// end it. They share one element if the step is two.
    Pick {
        first: i64,
        step: i64,
    },
    /// Each lane is the one with this number among those of two vectors.
    Shuffle([u8; MAX_SHUFFLED_LANES]),
    /// One step of a transposition: of two vectors' lanes, those whose number has this bit as `is_set` says. The first
    /// vector's go where the bit is clear, and the second's where it is set.
    Trade {
        bit: i64,
        is_set: bool,
    },
    /// A shorter vector, from this lane on.
    Run(i64),
    /// Combines the lanes of a vector.
    Across(ReduceOp),
    /// Widens to the arithmetic of the array's type. If `clamped`, any index is safe, and one out of range gives
    /// some other element. `epoch` tells apart the contents of workgroup memory. Where vectors must be aligned,
    /// narrow integers are counted in words, and this gives a whole word.
    Load {
        array: TensorId,
        clamped: bool,
        epoch: usize,
    },
    /// In each lane, the word that holds the next `run` narrow integers, from an element's index on. If those are only
    /// two bytes, each is widened to fill half of it.
    LoadWords {
        array: TensorId,
        run: i64,
        epoch: usize,
    },
    /// A vector at an index, with zeros in the lanes where a condition fails. Those are not read.
    MaskedLoad(TensorId),
    /// The elements at a vector of indices.
    Gather(TensorId),
    /// The operand of the invocation whose number differs in these bits.
    ShuffleXor(u32),
    /// The operand of this invocation of the quad.
    QuadBroadcast(u32),
    /// Hides a constant from the compiler, which would reject `log(0.0)` even where it is unused.
    Runtime,
}

/// Division truncates, and a shift is by 0 to 31.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntegerOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Min,
    Max,
}

impl Op {
    pub fn loaded_array(self) -> Option<TensorId> {
        if let Op::Load { array, .. }
        | Op::LoadWords { array, .. }
        | Op::MaskedLoad(array)
        | Op::Gather(array) = self
        {
            Some(array)
        } else {
            None
        }
    }

    /// For a permutation of two vectors, the number among all their lanes of the one that goes to a lane.
    pub fn source_of_lane(self, lane: i64, lanes: i64) -> i64 {
        match self {
            Op::Pick { first, step } => first + lane * step + i64::from(first + lane * step >= lanes),
            Op::Shuffle(places) => places[lane as usize].into(),
            Op::Trade { bit, is_set } => {
                (lane & !bit) + i64::from(is_set) * bit + (lane & bit).signum() * lanes
            }
            _ => unreachable!("{self:?} is no permutation"),
        }
    }

    /// Whether it is a constant or a name, and so needs no instruction to compute it.
    pub fn is_name(self) -> bool {
        use Op::*;
        matches!(
            self,
            Float(_) | Int(_) | Bool(_) | WorkgroupNumber | InvocationNumber | Counter(_) | Variable { .. }
        )
    }
}
