//! Concatenation without a copy: the layers that make the parts write into one buffer.

use rustc_hash::FxHashMap;

use super::fusion::Group;
use super::net::{Net, Source};
use crate::workload::{TensorId, Window};

/// Where a tensor lies within a concatenation's buffer.
#[derive(Clone, Copy)]
pub struct Home {
    pub host: TensorId,
    /// Along the axis of the concatenation.
    start: i64,
}

struct Placement<'a> {
    net: &'a mut Net,
    groups: &'a mut Vec<Group>,
    outputs: &'a [TensorId],
    homes: FxHashMap<TensorId, Home>,
    /// For each tensor, the operands of its layer, and the results of the layers that read it.
    partners: FxHashMap<TensorId, Vec<TensorId>>,
}

/// Adds a layer for each part that must be copied after all. The last concatenation comes first, so that
/// those which grow by a part at a time, as in a DenseNet, all lie within it.
pub fn place(
    net: &mut Net,
    groups: &mut Vec<Group>,
    concats: &[TensorId],
    outputs: &[TensorId],
) -> FxHashMap<TensorId, Home> {
    let mut placement =
        Placement { net, groups, outputs, homes: FxHashMap::default(), partners: FxHashMap::default() };
    (0..placement.groups.len()).for_each(|group| placement.introduce(group));
    for &concat in concats {
        let Source::Concat { axis, parts } = &placement.net[concat].source else { continue };
        let (axis, parts) = (*axis, parts.clone());
        match placement.already_joined(concat, axis, &parts) {
            Some(home) => _ = placement.homes.insert(concat, home),
            None => placement.join(concat, axis, &parts),
        }
    }
    placement.homes
}

impl Placement<'_> {
    fn introduce(&mut self, group: usize) {
        let result = self.groups[group].result();
        for &operand in &self.groups[group].operands {
            self.partners.entry(result).or_default().push(operand);
            self.partners.entry(operand).or_default().push(result);
        }
    }

    /// WebGPU lets no launch both read and write one buffer.
    fn may_lie_in(&self, tensor: TensorId, host: TensorId) -> bool {
        let is_there = |partner| self.homes.get(partner).is_some_and(|home| home.host == host);
        let (own, wanted) = (&self.net[tensor], &self.net[host]);
        !self.partners.get(&tensor).is_some_and(|partners| partners.iter().any(is_there))
            && own.long_dimensions(&own.order) == own.long_dimensions(&wanted.order)
            && own.dtype == wanted.dtype
    }

    fn already_joined(&self, concat: TensorId, axis: usize, parts: &[TensorId]) -> Option<Home> {
        let first = *self.homes.get(&parts[0]).filter(|home| along(self.net, home.host) == axis)?;
        let follows = |start: i64, part: &TensorId| {
            let home = self.homes.get(part).filter(|home| home.host == first.host && home.start == start)?;
            Some(home.start + self.net[*part].shape[axis])
        };
        parts.iter().try_fold(first.start, follows)?;
        self.may_lie_in(concat, first.host).then_some(first)
    }

    fn join(&mut self, host: TensorId, axis: usize, parts: &[TensorId]) {
        let mut start = 0;
        for &part in parts {
            let is_free = self.net[part].definition().is_some()
                && !self.homes.contains_key(&part)
                && !self.outputs.contains(&part)
                && parts.iter().filter(|&&other| other == part).count() == 1;
            let placed = if is_free && self.may_lie_in(part, host) { part } else { self.copy(part, host) };
            self.homes.insert(placed, Home { host, start });
            start += self.net[part].shape[axis];
        }
    }

    fn copy(&mut self, part: TensorId, host: TensorId) -> TensorId {
        let copy = self.net.copy(&self.net[host].maker.clone(), part, self.net[host].dtype);
        self.net[copy].order = self.net[host].order.clone();
        self.groups.push(Group::new(self.net, vec![copy], host));
        self.introduce(self.groups.len() - 1);
        copy
    }
}

impl Home {
    pub fn window(self, net: &Net, tensor: TensorId) -> Window {
        let (host, axis) = (&net[self.host], along(net, self.host));
        let inside = host.order.iter().skip_while(|&&dimension| dimension != axis).skip(1);
        let inner: i64 = inside.map(|&dimension| host.shape[dimension]).product();
        Window {
            run: net[tensor].shape[axis] * inner,
            pitch: host.shape[axis] * inner,
            offset: self.start * inner,
        }
    }
}

fn along(net: &Net, host: TensorId) -> usize {
    if let Source::Concat { axis, .. } = net[host].source {
        axis
    } else {
        unreachable!("a host is a concatenation")
    }
}
