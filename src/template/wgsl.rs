//! A WGSL module's entry points, and the bindings that each uses.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Entry, Parameter, Passing, Resource, Use};
use super::scan::{Token, enclosed, items, literal};
use super::texture::TextureType;
use super::uniform::TypeLayout;
use crate::program::Access;
use crate::space::Value;
use crate::workload::error::{Result, fail};

/// No type that is worth listing nests deeper.
const MAX_DEPTH: usize = 8;

pub struct Module<'t, 'a>(BTreeMap<&'a str, Declaration<'t, 'a>>);

struct Declaration<'t, 'a> {
    keyword: &'a str,
    name: &'t Token<'a>,
    /// What comes before the name: attributes, and a variable's address space.
    head: &'t [Token<'a>],
    body: &'t [Token<'a>],
}

/// The arguments of `@name(...)`.
fn attribute<'t, 'a>(tokens: &'t [Token<'a>], name: &str) -> Option<&'t [Token<'a>]> {
    let at = tokens.windows(2).position(|two| two[0].text == "@" && two[1].text == name)?;
    Some(enclosed(&tokens[at + 2..]))
}

impl<'t, 'a> Module<'t, 'a> {
    pub fn new(tokens: &'t [Token<'a>]) -> Module<'t, 'a> {
        let declaration = |tokens: &'t [Token<'a>]| {
            let is_keyword = |token: &Token| {
                token.depth == 0
                    && ["fn", "var", "const", "override", "alias", "struct"].contains(&token.text)
            };
            let keyword = tokens.iter().position(is_keyword)?;
            let skipped = if tokens.get(keyword + 1)?.text == "<" {
                tokens[keyword..].iter().position(|token| token.text == ">")?
            } else {
                0
            };
            let (head, rest) = tokens.split_at(keyword + skipped + 1);
            let (name, body) = rest.split_first().filter(|(_, body)| !body.is_empty())?;
            Some((name.text, Declaration { keyword: tokens[keyword].text, name, head, body }))
        };
        let ends = |token: &Token| token.depth == 0 && [";", "}"].contains(&token.text);
        Module(tokens.split_inclusive(ends).filter_map(declaration).collect())
    }

    /// The value of a literal, or of a constant that is one.
    fn integer(&self, tokens: &[Token]) -> Option<u32> {
        let plain = |token: &Token| {
            if let (Value::Number(number), _) = literal(token.text)? { number.try_into().ok() } else { None }
        };
        let [token] = tokens else { return None };
        plain(token).or_else(|| match self.0.get(token.text)?.body {
            [.., equals, value, _] if equals.text == "=" => plain(value),
            _ => None,
        })
    }

    pub fn entry_points(&self) -> Vec<&'a str> {
        let computes = |declaration: &&Declaration| {
            declaration.keyword == "fn" && attribute(declaration.head, "compute").is_some()
        };
        self.0.values().filter(computes).map(|declaration| declaration.name.text).collect()
    }

    /// The uses of all the module's buffers, since a line for one that is not used does no harm.
    pub fn uses(&self) -> Vec<(String, Use)> {
        let usage = |variable: &Declaration| {
            let usage = match variable.resource()? {
                Resource::Buffer(access) => Use {
                    is_written: access == Access::ReadWrite,
                    is_one_value: access == Access::Uniform,
                    layout: self.layout(variable.ty(), 0),
                    texture: None,
                },
                Resource::Texture(ty) => {
                    Use { is_written: ty.is_written(), texture: Some(ty), ..Use::default() }
                }
                Resource::Sampler => return None,
            };
            Some((variable.name.text.into(), usage))
        };
        self.0.values().filter_map(usage).collect()
    }

    pub fn samplers(&self) -> Vec<&'a str> {
        let samplers =
            self.0.values().filter(|variable| matches!(variable.resource(), Some(Resource::Sampler)));
        samplers.map(|variable| variable.name.text).collect()
    }

    /// `None` for a type that has no fixed size, or that this cannot follow.
    fn layout(&self, ty: &[Token], depth: usize) -> Option<TypeLayout> {
        let (name, rest) = ty.split_first().filter(|_| depth < MAX_DEPTH)?;
        let arguments = items(rest.get(1..rest.len().saturating_sub(1)).unwrap_or_default());
        let of = |ty| self.layout(ty, depth + 1);
        let digit = |at: usize| name.text.get(at..=at)?.parse::<usize>().ok();
        // As in `vec4f` or `vec4<f32>`.
        let component = || match name.text.chars().last()? {
            'h' => TypeLayout::scalar("f16"),
            kind @ ('f' | 'i' | 'u') => TypeLayout::scalar(&format!("{kind}32")),
            _ => of(arguments.first()?),
        };
        let member = |tokens| {
            let given = |name| {
                attribute(tokens, name).map_or(Some(None), |value| Some(Some(self.integer(value)? as usize)))
            };
            let colon = tokens.iter().position(|token| token.text == ":")?;
            Some(of(&tokens[colon + 1..])?.with_attributes(given("align")?, given("size")?))
        };
        Some(match (self.0.get(name.text), name.text.get(..3)) {
            (Some(alias), _) if alias.keyword == "alias" => of(alias.body.get(1..alias.body.len() - 1)?)?,
            (Some(structure), _) => {
                TypeLayout::structure(items(enclosed(structure.body)).into_iter().map(member))?
            }
            (_, Some("vec")) => component()?.vector(digit(3)?),
            (_, Some("mat")) => component()?.vector(digit(5)?).repeated(digit(3)?)?,
            (_, Some("arr")) => of(arguments.first()?)?.repeated(self.integer(arguments.get(1)?)? as usize)?,
            _ => TypeLayout::scalar(name.text)?,
        })
    }

    pub fn entry(&self, name: &str) -> Result<Entry> {
        let mut parameters = Vec::new();
        for variable in
            self.reached_from(name).filter(|declaration| attribute(declaration.head, "binding").is_some())
        {
            let Token { text: name, place, .. } = variable.name;
            let Some(resource) = variable.resource() else {
                let ty = variable.body.get(1).map_or("", |token| token.text);
                return fail(
                    place,
                    format!(
                        "`{name}` is a {ty}, and a template can bind only buffers, 2D textures and samplers"
                    ),
                );
            };
            let [Some(group), Some(binding)] =
                ["group", "binding"].map(|name| self.integer(attribute(variable.head, name)?))
            else {
                let message = format!("`{name}` needs a plain number for each of `@group` and `@binding`");
                return fail(place, message);
            };
            let passing = Passing::Bound { group, binding, resource };
            parameters.push(Parameter { name: (*name).into(), place: place.clone(), passing });
        }
        Ok(Entry { name: name.into(), parameters })
    }

    /// What a function names, directly or through others, less what its own names hide.
    fn reached_from(&self, name: &str) -> impl Iterator<Item = &Declaration<'t, 'a>> {
        let (mut waiting, mut reached) = (Vec::from_iter(self.0.get(name)), BTreeSet::new());
        while let Some(function) = waiting.pop() {
            // Each with the depth that it lives at.
            let mut locals: Vec<(&str, usize)> = Vec::new();
            // It hides nothing until its statement ends, as in `let params = params;`.
            let mut declared = None;
            for three in function.body.windows(3) {
                let [before, token, after] = three else { continue };
                locals.retain(|&(_, depth)| depth <= token.depth || token.text != "}");
                locals.extend(declared.take_if(|_| token.text == ";"));
                if ["let", "var", "const"].contains(&before.text) {
                    declared = Some((token.text, token.depth));
                } else if after.text == ":" {
                    locals.push((token.text, token.depth));
                } else if before.text != "."
                    && let Some(used) = self.0.get(token.text)
                    && locals.iter().all(|(local, _)| *local != token.text)
                    && reached.insert(token.text)
                    && used.keyword == "fn"
                {
                    waiting.push(used);
                }
            }
        }
        reached.into_iter().filter_map(|name| self.0.get(name))
    }
}

impl<'t, 'a> Declaration<'t, 'a> {
    /// Of a variable.
    fn ty(&self) -> &'t [Token<'a>] {
        self.body.get(1..self.body.len() - 1).unwrap_or_default()
    }

    /// `None` for what a template cannot bind.
    fn resource(&self) -> Option<Resource> {
        let says = |word| self.head.iter().any(|token| token.text == word && token.depth == 0);
        let words = Vec::from_iter(self.ty().iter().filter(|token| token.is_word()).map(|token| token.text));
        Some(match words[..] {
            _ if self.keyword != "var" => return None,
            _ if says("uniform") => Resource::Buffer(Access::Uniform),
            _ if says("read_write") => Resource::Buffer(Access::ReadWrite),
            _ if says("storage") => Resource::Buffer(Access::Read),
            ["sampler"] => Resource::Sampler,
            ["texture_2d", scalar @ ("f32" | "u32" | "i32")] => {
                Resource::Texture(TextureType::Sampled(scalar.into()))
            }
            ["texture_storage_2d", format, access] => {
                let (reads, writes) = (access != "write", access != "read");
                Resource::Texture(TextureType::Storage { format: format.into(), reads, writes })
            }
            _ => return None,
        })
    }
}
