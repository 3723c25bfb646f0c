//! The resolver's state, and the names that are in scope.

use crate::workload::error::{Result, did_you_mean, fail};
use crate::workload::prover::{Guard, Prover};
use crate::workload::syntax::{Ast, Identifier};
use crate::workload::{Index, TensorId, Var, Workload};

#[derive(Default)]
pub struct Resolver<'a> {
    pub text: &'a str,
    pub workload: Workload,
    /// The value of every size.
    pub sizes: Vec<(String, Index)>,
    /// The rows that earlier runs appended, once that is declared.
    pub past: Option<Index>,
    /// For each tensor, what `limits::CHAIN_DEPTH` bounds.
    pub chain_depths: Vec<usize>,
    /// The greatest of those among the tensors that the current statement reads.
    pub deepest_chain_read: usize,
    pub operations: f64,
    /// The variables in scope.
    pub variables: Vec<Var>,
    /// The product of the extents of the reductions around the current expression.
    pub enclosing_terms: i64,
    /// The conditions of the `if`s around the current expression, and the ranged bounds of its variables.
    pub guards: Vec<Guard>,
    pub prover: Prover,
}

impl Resolver<'_> {
    /// The meaning of a name without brackets.
    pub(super) fn scalar(&self, name: &str, node: &Ast) -> Result<Index> {
        if let Some(index) = self.integer_named(name) {
            return Ok(index);
        }
        if self.tensor_named(name).is_some() {
            return fail(&node.place, format!("`{name}` is a tensor: read it with brackets, `{name}[...]`"));
        }
        let variables = self.variables.iter().map(|var| self.variable_name(*var));
        let hint = did_you_mean(name, variables.chain(self.sizes.iter().map(|(size, _)| &**size)));
        fail(&node.place, format!("unknown name `{name}`{hint}"))
    }

    /// The meaning of a name before brackets.
    pub(super) fn tensor(&self, name: &Identifier) -> Result<TensorId> {
        if let Some(id) = self.tensor_named(&name.text) {
            return Ok(id);
        }
        if self.size_named(&name.text).is_some() {
            return fail(&name.place, format!("{name} is a size, not a tensor"));
        }
        let mut hint = did_you_mean(&name.text, self.workload.tensors.iter().map(|tensor| &*tensor.name));
        if hint.is_empty() {
            hint = "; a tensor must be defined on an earlier line".into();
        }
        fail(&name.place, format!("unknown tensor {name}{hint}"))
    }

    pub(super) fn integer_named(&self, name: &str) -> Option<Index> {
        let variable = self.variables.iter().find(|var| self.variable_name(**var) == name);
        variable.map(|var| Index::from(*var)).or_else(|| self.size_named(name).cloned())
    }

    pub(super) fn size_named(&self, name: &str) -> Option<&Index> {
        self.sizes.iter().find(|(size, _)| size == name).map(|(_, value)| value)
    }

    pub(super) fn tensor_named(&self, name: &str) -> Option<TensorId> {
        self.workload.tensors.iter().position(|tensor| tensor.name == name).map(TensorId)
    }

    fn variable_name(&self, var: Var) -> &str {
        &self.workload.variable_names[var.id as usize]
    }

    /// A node's text for a message: on one line, and cut short.
    pub(super) fn source(&self, node: &Ast) -> String {
        const LONGEST: usize = 60;
        let words: Vec<&str> = self.text[node.place.clone()].split_whitespace().collect();
        let line = if words.is_empty() { node.to_string() } else { words.join(" ") };
        match line.char_indices().nth(LONGEST) {
            Some((cut, _)) => format!("{}...", &line[..cut]),
            None => line,
        }
    }
}
