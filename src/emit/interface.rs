//! What the CPU's and CUDA's exports share: `kernel.h`, and the table of tensors behind it.

use super::buffers::identifier;
use super::{Export, WEIGHTS_FILE};
use crate::program::{Buffer, Checksum, Program, Weights};
use crate::workload::limits::RANGED_SIZES;
use crate::workload::{Extent, Role, Size, describe_shape, ranged};

const CHECKSUM: &str = include_str!("checksum.c");
const BUCKETS: &str = include_str!("buckets.c");
const STATELESS: &str = include_str!("stateless.c");
const STATEFUL: &str = include_str!("stateful.c");

/// `place` says where the caller's tensors must be.
pub fn header(export: &Export, place: &str) -> String {
    let (Export { program, prefix, .. }, notice) = (export, export.notice());
    let load = format!(
        "\n/* The same, with the weights of the file {WEIGHTS_FILE}. Also NULL if that cannot be read, or is another's. */\n\
         void *{prefix}_load(const char *path);\n"
    );
    let load = if export.weights.is_some() { &load } else { "" };
    let sizes = export.callers_sizes();
    let lengths = ranged(&sizes)
        .enumerate()
        .map(|(at, (name, size))| format!("\n   lengths[{at}]: {}, {size}", identifier(name)));
    let resize = match String::from_iter(lengths) {
        lengths if lengths.is_empty() => lengths,
        lengths => format!(
            "\n/* Sets the lengths of the runs that follow, which do nothing until it has been called. Gives 0, or if a length\n   \
             is out of range, its position plus one, and then changes nothing.{lengths} */\n\
             int {prefix}_resize(void *state, const int64_t *lengths);\n"
        ),
    };
    let (status, reset) = match export.context() {
        Some(context) => (
            "int",
            format!(
                "\n/* Empties the state, which holds {context} rows. While a run's rows would not fit, it and resizing give -2, and\n   \
             change nothing. A run gives 0 otherwise. */\n\
             void {prefix}_reset(void *state);\n"
            ),
        ),
        None => ("void", String::new()),
    };
    let include = if resize.is_empty() { "" } else { "#include <stdint.h>\n" };
    let [weights, inputs, outputs] = [Role::Weight, Role::Input, Role::Output].map(|role| {
        let tensors =
            program.buffers.iter().enumerate().filter(|(_, buffer)| buffer.role == role).enumerate();
        let lines = tensors.map(|(at, (position, tensor))| {
            let (role, dtype) = (format!("{role:?}").to_lowercase(), tensor.dtype);
            let extents = Vec::from_iter(
                export.extents.get(position).into_iter().flatten().map(|own| own.renamed(&identifier)),
            );
            format!(
                "\n   {role}s[{at}]: {}, {dtype} {}",
                identifier(&tensor.name),
                describe_shape(&extents, &tensor.shape)
            )
        });
        lines.collect::<String>()
    });
    format!(
        r#"/* A kernel tuned by Stormdrop. Tensors are row-major, and {place}. */
{notice}
#ifndef STORMDROP_{prefix}_H
#define STORMDROP_{prefix}_H
{include}#ifdef __cplusplus
extern "C" {{
#endif

/* Takes its own copy of the weights. Gives NULL if resources run out, or the machine cannot run it.{weights} */
void *{prefix}_create(const void *const *weights);
{load}{resize}{reset}
/* One call at a time for each state. An output may not overlap another tensor.{inputs}{outputs} */
{status} {prefix}_run(void *state, const void *const *inputs, void *const *outputs);

void {prefix}_destroy(void *state);

#ifdef __cplusplus
}}
#endif
#endif
"#
    )
}

/// A weight that runs read is copied, and one that only `prepare` reads is not.
pub fn tensor_table(program: &Program) -> String {
    let is_run_with = |at| program.launches.iter().any(|launch| launch.bindings.contains(&at));
    let tensor = |(at, buffer): (usize, &Buffer)| {
        let role = match buffer.role {
            Role::Input => "INPUT",
            Role::Output => "OUTPUT",
            Role::Temporary | Role::State | Role::Lengths => "TEMPORARY",
            Role::Weight if is_run_with(at) => "KEPT_WEIGHT",
            Role::Weight => "PREPARED_WEIGHT",
        };
        let bytes = if buffer.role == Role::Temporary { buffer.bytes } else { buffer.exact_bytes() };
        format!("  {{{role}, {bytes}}},\n")
    };
    let tensors: String = program.buffers.iter().enumerate().map(tensor).collect();
    format!(
        "#include <stdint.h>

#define MOST_LENGTHS {RANGED_SIZES}
enum role {{ INPUT, OUTPUT, TEMPORARY, KEPT_WEIGHT, PREPARED_WEIGHT }};
static const struct tensor {{
  enum role role;
  size_t bytes;
}} tensors[] = {{
{tensors}}};
"
    )
}

/// The functions of the header, from texts that have them under the default prefix. Only a model has `load`, and only
/// what has ranged sizes has `lengths`.
pub fn functions(export: &Export, [interface, load, lengths]: [&str; 3]) -> String {
    let &Export { prefix, weights, program, .. } = export;
    let load = weights.map(|Weights { checksum: Checksum([a, b]), .. }| {
        format!("{CHECKSUM}\nstatic const unsigned weights_checksum[2] = {{{a:#010x}u, {b:#010x}u}};\n{load}")
    });
    let buffer = program.buffers.iter().position(|buffer| buffer.role == Role::Lengths);
    let lengths = buffer.map(|buffer| format!("{}{BUCKETS}{lengths}", length_tables(export, buffer)));
    let runs = match export.appends.zip(export.context()) {
        Some((appends, context)) => format!("{}{STATEFUL}", state_constants(export, appends, context)),
        None => STATELESS.into(),
    };
    [interface, &load.unwrap_or_default(), &lengths.unwrap_or_default(), &runs]
        .concat()
        .replace("kernel_", &format!("{prefix}_"))
}

fn length_tables(export @ Export { program, sizes, .. }: &Export, buffer: usize) -> String {
    let ends = |sizes: &[Size]| {
        String::from_iter(sizes.iter().map(|size| format!("{{{}, {}}}, ", size.ends()[0], size.ends()[1])))
    };
    let [whole, callers] =
        [*sizes, &export.callers_sizes()].map(|sizes| Vec::from_iter(ranged(sizes).map(|(_, size)| *size)));
    let buckets = program
        .buckets
        .iter()
        .map(|bucket| &bucket.lengths)
        .chain(program.buckets.is_empty().then_some(&whole));
    format!(
        "\n#define LENGTHS {}\n#define LENGTHS_BUFFER {buffer}\nstatic const int ranges[LENGTHS][2] = {{{}}};\n\
         static const int buckets[][LENGTHS][2] = {{\n{}}};\n",
        whole.len(),
        ends(&[&whole[..whole.len() - callers.len()], &callers].concat()),
        String::from_iter(buckets.map(|bucket| format!("  {{{}}},\n", ends(bucket)))),
    )
}

fn state_constants(Export { sizes, .. }: &Export, appends: &Extent, context: i64) -> String {
    let position = ranged(sizes).position(|(name, _)| appends.begins_with(name));
    let rows = position.map_or(appends.to_string(), |at| format!("(lengths)[{at}]"));
    let piece = appends.index(sizes).expect("it is one of them").range().max;
    format!("\n#define CONTEXT {context}\n#define APPENDED(lengths) {rows}\n#define PIECE {piece}\n")
}
