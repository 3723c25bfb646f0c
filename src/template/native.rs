//! The functions of a C or CUDA source, whose parameters are the buffers of the same names.

use super::entry::{Entry, Parameter, Passing, Use};
use super::scan::{Language, Token, enclosed, items};

/// The parameter of a C function that counts its calls.
pub const TASK: &str = "task";

pub struct Function<'t, 'a> {
    pub name: &'t Token<'a>,
    /// From the start of its declaration up to its name.
    head: &'t [Token<'a>],
    parameters: Vec<&'t [Token<'a>]>,
}

/// The functions that are defined, and that can be called from outside.
pub fn functions<'t, 'a>(language: Language, tokens: &'t [Token<'a>]) -> Vec<Function<'t, 'a>> {
    let function = |at: usize| {
        let (name, list) = (&tokens[at], enclosed(&tokens[at + 1..]));
        (tokens.get(at + list.len() + 3)?.text == "{").then_some(())?;
        let head = &tokens[head_start(&tokens[..at])..at];
        let says = |word| head.iter().any(|token| token.text == word);
        let is_entry =
            if language == Language::Cuda { says("__global__") } else { !head.is_empty() && !says("static") };
        let parameters = items(list).into_iter().filter(|parameter| parameter.len() > 1).collect();
        is_entry.then_some(Function { name, head, parameters })
    };
    // In CUDA they may be inside `extern "C" { }`.
    let deepest = usize::from(language == Language::Cuda);
    let is_call =
        |&at: &usize| tokens[at].depth <= deepest && tokens[at].is_word() && tokens[at + 1].text == "(";
    (0..tokens.len().saturating_sub(1)).filter(is_call).filter_map(function).collect()
}

/// The variables in CUDA's constant memory that the source gives no value.
pub fn constant_memory<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t Token<'a>> {
    let variables = |at: usize| {
        let statement = tokens[at + 1..].split(|token| token.text == ";").next().unwrap_or_default();
        let unset = items(statement).into_iter().filter(|item| item.iter().all(|token| token.text != "="));
        unset.map(|item| &item[name_in(item)])
    };
    (0..tokens.len()).filter(|&at| tokens[at].text == "__constant__").flat_map(variables).collect()
}

/// Where the declaration starts that these tokens end in: after a statement, or a preprocessor's line.
fn head_start(before: &[Token]) -> usize {
    let start =
        before.iter().rposition(|token| [";", "{", "}"].contains(&token.text)).map_or(0, |end| end + 1);
    let Some(directive) = before[start..].iter().rposition(|token| token.text == "#") else { return start };
    let goes_on = |&at: &usize| !before[at].starts_line || before[at - 1].text == "\\";
    (start + directive + 1..before.len()).find(|at| !goes_on(at)).unwrap_or(before.len())
}

impl Function<'_, '_> {
    pub fn entry(&self) -> Entry {
        let parameter = |tokens: &&[Token]| {
            let at = name_in(tokens);
            let passing = if is_pointer(tokens) {
                Passing::Address
            } else {
                Passing::Value(tokens[..at].iter().map(|token| token.text).collect::<Vec<_>>().join(" "))
            };
            Parameter { name: tokens[at].text.into(), place: tokens[at].place.clone(), passing }
        };
        Entry { name: self.name.text.into(), parameters: self.parameters.iter().map(parameter).collect() }
    }

    pub fn uses(&self) -> impl Iterator<Item = (String, Use)> {
        self.parameters.iter().map(|tokens| {
            let is_constant =
                tokens.iter().take_while(|token| token.text != "*").any(|token| token.text == "const");
            let (is_written, is_one_value) = (is_pointer(tokens) && !is_constant, !is_pointer(tokens));
            (tokens[name_in(tokens)].text.into(), Use { is_written, is_one_value, ..Use::default() })
        })
    }

    /// Whether C++ would give it another name than its own.
    pub fn is_mangled(&self) -> bool {
        self.head.iter().all(|token| token.text != "extern")
    }

    pub fn start(&self) -> usize {
        self.head.first().unwrap_or(self.name).place.start
    }
}

fn is_pointer(parameter: &[Token]) -> bool {
    parameter.iter().any(|token| ["*", "["].contains(&token.text))
}

/// The last word before any dimensions, as in `float (*a)[N]`.
fn name_in(parameter: &[Token]) -> usize {
    let end = parameter.iter().position(|token| token.text == "[").unwrap_or(parameter.len());
    parameter[..end].iter().rposition(Token::is_word).unwrap_or(0)
}

/// A function of the kind that the CPU's pool runs, which calls the user's once for each task.
/// `buffers` has the position of each parameter's buffer, or `None` for the task.
pub fn adaptor(name: &str, entry: &Entry, buffers: &[Option<usize>]) -> String {
    let mut bindings = 0..;
    let argument = |(parameter, buffer): (&Parameter, &Option<usize>)| {
        let Some(at) = buffer.and_then(|_| bindings.next()) else { return "stormdrop_task".into() };
        match &parameter.passing {
            Passing::Value(ty) => format!("*({ty} *)stormdrop_buffers[{at}]"),
            _ => format!("stormdrop_buffers[{at}]"),
        }
    };
    let arguments: Vec<String> = entry.parameters.iter().zip(buffers).map(argument).collect();
    format!(
        "\nvoid {name}(void *const *stormdrop_buffers, float *stormdrop_scratch, long stormdrop_task, long stormdrop_end) {{\n  \
         for (; stormdrop_task < stormdrop_end; stormdrop_task++) {}({});\n}}\n",
        entry.name,
        arguments.join(", ")
    )
}
