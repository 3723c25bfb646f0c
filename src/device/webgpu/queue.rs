//! Submits work and waits for it, with every error of the device turned into a failure.

use std::sync::Arc;

use futures_channel::oneshot;
use web_time::Instant;
use wgpu::{BufferUsages, ErrorFilter};

use super::{Buffer, host};
use crate::device::Reading;
use crate::program::POISON;
use crate::trial::{Failure, FailureKind};

const POISON_BYTES: u64 = 1 << 20;

pub struct Queue {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    timestamps: Option<wgpu::QuerySet>,
    /// Where the two timestamps are resolved, and where they are read. Waiting to read them is
    /// also how the end of a pass is heard of, with or without timestamps.
    resolved: Buffer,
    readable: Buffer,
    poison: Buffer,
}

impl Queue {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Queue {
        // The default handler panics. An error outside a scope resurfaces when its object is used.
        device.on_uncaptured_error(Arc::new(|_| ()));
        let timestamps = device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| {
            let ty = wgpu::QueryType::Timestamp;
            device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count: 2 })
        });
        let resolved = Buffer::new(&device, 16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        let readable = Buffer::readable(&device, 16);
        let poison = Buffer::storage(&device, POISON_BYTES);
        queue.write_buffer(poison.raw(), 0, &POISON.to_le_bytes().repeat(POISON_BYTES as usize / 4));
        Queue { device, queue, timestamps, resolved, readable, poison }
    }

    /// Makes calls on the device, whose first error becomes a failure of the given kind.
    pub async fn catch<T>(&self, kind: FailureKind, calls: impl FnOnce() -> T) -> Result<T, Failure> {
        match attempt(&self.device, kind, calls).await {
            (value, None) => Ok(value),
            (_, Some(failure)) => Err(self.unless_lost(failure).await),
        }
    }

    /// Calls on a lost device fail with misleading errors, and only a wait tells that it is lost.
    pub async fn unless_lost(&self, failure: Failure) -> Failure {
        self.submit_and_map(&self.readable, |_| ()).await.err().unwrap_or(failure)
    }

    /// Runs one compute pass to its end.
    pub async fn pass(&self, record: impl FnOnce(&mut wgpu::ComputePass)) -> Result<Reading, Failure> {
        let (bytes, wall) = self
            .submit_and_map(&self.readable, |encoder| {
                let timestamp_writes =
                    self.timestamps.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
                        query_set,
                        beginning_of_pass_write_index: Some(0),
                        end_of_pass_write_index: Some(1),
                    });
                let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
                record(&mut encoder.begin_compute_pass(&descriptor));
                if let Some(query_set) = &self.timestamps {
                    encoder.resolve_query_set(query_set, 0..2, self.resolved.raw(), 0);
                }
                encoder.copy_buffer_to_buffer(self.resolved.raw(), 0, self.readable.raw(), 0, 16);
            })
            .await?;
        let [start, end]: [i64; 2] = bytemuck::pod_read_unaligned(&bytes);
        let nanoseconds = end.wrapping_sub(start) as f64 * f64::from(self.queue.get_timestamp_period());
        Ok(Reading { wall, stamped: self.timestamps.is_some().then_some(nanoseconds * 1e-9) })
    }

    /// Runs copies to their end.
    pub async fn copy(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<(), Failure> {
        let then_wait = |encoder: &mut wgpu::CommandEncoder| {
            encode(encoder);
            encoder.copy_buffer_to_buffer(self.resolved.raw(), 0, self.readable.raw(), 0, 16);
        };
        self.submit_and_map(&self.readable, then_wait).await.map(drop)
    }

    pub async fn read(&self, buffer: &Buffer) -> Result<Vec<u8>, Failure> {
        let bytes = buffer.raw().size();
        let readable = self.catch(FailureKind::Illegal, || Buffer::readable(&self.device, bytes)).await?;
        let copy = |encoder: &mut wgpu::CommandEncoder| {
            encoder.copy_buffer_to_buffer(buffer.raw(), 0, readable.raw(), 0, bytes);
        };
        Ok(self.submit_and_map(&readable, copy).await?.0)
    }

    pub async fn write(&self, buffer: &Buffer, contents: &[u8]) -> Result<(), Failure> {
        let (words, rest) = contents.split_at(contents.len() / 4 * 4);
        self.catch(FailureKind::Illegal, || {
            self.queue.write_buffer(buffer.raw(), 0, words);
            if !rest.is_empty() {
                self.queue.write_buffer(buffer.raw(), words.len() as u64, &[rest, &[0; 3]].concat()[..4]);
            }
        })
        .await
    }

    /// Fills buffers with values that no kernel computes.
    pub async fn poison(&self, buffers: impl Iterator<Item = &Buffer>) -> Result<(), Failure> {
        self.catch(FailureKind::Illegal, || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            for buffer in buffers.map(Buffer::raw) {
                for offset in (0..buffer.size()).step_by(POISON_BYTES as usize) {
                    let bytes = POISON_BYTES.min(buffer.size() - offset);
                    encoder.copy_buffer_to_buffer(self.poison.raw(), 0, buffer, offset, bytes);
                }
            }
            self.queue.submit([encoder.finish()]);
        })
        .await
    }

    /// The contents of `readable` after the commands, and the seconds spent waiting for them.
    async fn submit_and_map(
        &self,
        readable: &Buffer,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<(Vec<u8>, f64), Failure> {
        let (sender, mapped) = oneshot::channel();
        let submit = || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            encode(&mut encoder);
            let commands = encoder.finish();
            let start = Instant::now();
            self.queue.submit([commands]);
            let report = move |result: Result<(), _>| _ = sender.send(result.map(|()| start.elapsed()));
            readable.raw().map_async(wgpu::MapMode::Read, .., report);
        };
        let ((), failure) = attempt(&self.device, FailureKind::Illegal, submit).await;
        // Even after an error, so that the buffer is left unmapped for the next kernel.
        let waited = host::wait(&self.device, mapped).await.and_then(Result::ok);
        let bytes = waited.and_then(|_| readable.raw().get_mapped_range(..).ok()).map(|view| view.to_vec());
        readable.raw().unmap();
        let lost = || Failure::new(FailureKind::DeviceLost, "the device was lost");
        let (bytes, waited) = bytes.zip(waited).ok_or_else(lost)?;
        failure.map_or(Ok((bytes, waited.as_secs_f64())), Err)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.device.destroy();
    }
}

/// What the calls return, which they do even in error, and their first error.
pub async fn attempt<T>(
    device: &wgpu::Device,
    kind: FailureKind,
    calls: impl FnOnce() -> T,
) -> (T, Option<Failure>) {
    // Running out of memory comes first, as it makes later calls invalid.
    let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
    let [outer, middle, inner] = filters.map(|filter| device.push_error_scope(filter));
    let value = calls();
    for scope in [inner.pop(), middle.pop(), outer.pop()] {
        let (kind, message) = match scope.await {
            None => continue,
            Some(wgpu::Error::OutOfMemory { .. }) => {
                (FailureKind::Illegal, "the device is out of memory".into())
            }
            Some(error) => (kind, error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")),
        };
        return (value, Some(Failure { kind, message }));
    }
    (value, None)
}
