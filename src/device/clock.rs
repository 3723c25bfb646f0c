//! Turns readings of a GPU's timestamps and of the wall clock into the time of one run.
//!
//! A sample repeats the kernel within one pass, for long enough to outlast a browser's rounding. Timestamps are used
//! only if they agree with the wall clock at start-up; otherwise a sample lasts 20 round trips, up to 250 ms.

use crate::statistics::sort_by_float;
use crate::trial::Failure;

/// Chrome rounds timestamps to 65.5 µs, which is under 1% of this.
const STAMPED_SPAN: f64 = 0.007;
/// Where they are not rounded, the start and the end of a submission are under 1% of this.
const PRECISE_SPAN: f64 = 0.002;
/// No submission is made longer than this on purpose, as systems reset a GPU after about 2 s.
const LONGEST_SPAN: f64 = 0.5;
/// Of a GPU's kernel, each of whose runs has to be recorded, and of one that a loop repeats.
const MOST_RECORDED_REPEATS: u32 = 4096;
const MOST_LOOPED_REPEATS: u32 = 1 << 20;

/// How long one submission took, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// From submitting it to hearing that it is done.
    pub wall: f64,
    /// Between the device's timestamps, if it has any. It may be rounded, zero, negative or wild.
    pub stamped: Option<f64>,
}

/// What has been learnt of a device's clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    trusts_timestamps: bool,
    /// They are a hardware GPU's, and no browser rounds them.
    pub(super) is_precise: bool,
    /// The wall time of a submission that does next to nothing, or the clock's tick if that is longer.
    latency: f64,
    repeats_in_a_loop: bool,
}

/// How many runs of a kernel make one sample.
#[derive(Clone, Copy, Debug)]
pub struct Repeats {
    count: u32,
}

impl Default for Repeats {
    fn default() -> Repeats {
        Repeats { count: 1 }
    }
}

impl Clock {
    /// Of a device whose timestamps need no test.
    pub const STAMPED: Clock =
        Clock { trusts_timestamps: true, is_precise: true, latency: 0.0, repeats_in_a_loop: false };

    /// A wall clock that is read around a loop of runs, and moves in steps of so many seconds.
    pub fn with_tick(tick: f64) -> Clock {
        Clock { latency: tick, repeats_in_a_loop: true, ..Clock::default() }
    }

    /// Compares the clocks on `spin`, whose work is proportional to its argument.
    pub async fn calibrate(
        mut spin: impl AsyncFnMut(u64) -> Result<Reading, Failure>,
    ) -> Result<Clock, Failure> {
        // The first submission also compiles.
        let has_timestamps = spin(1).await?.stamped.is_some();
        let mut idle = [spin(1).await?.wall, spin(1).await?.wall, spin(1).await?.wall];
        sort_by_float(&mut idle, |&seconds| seconds);
        let mut clock = Clock { latency: idle[1], ..Clock::default() };
        if !has_timestamps {
            return Ok(clock);
        }

        // A busy host stretches the wall time now and then, so one disagreement proves nothing.
        let long_enough = clock.latency + (2.0 * clock.latency).clamp(STAMPED_SPAN, LONGEST_SPAN / 8.0);
        let (mut work, mut disagreements) = (4, 0);
        while !clock.trusts_timestamps && disagreements < 4 && work < 1 << 32 {
            let reading = spin(work).await?;
            if reading.wall < long_enough {
                work *= 4;
            } else if reading.plausible_stamp().is_some_and(|stamped| stamped > reading.wall / 4.0) {
                clock.trusts_timestamps = true;
            } else {
                disagreements += 1;
            }
        }
        Ok(clock)
    }

    pub fn uses_timestamps(&self) -> bool {
        self.trusts_timestamps
    }

    /// The better clock's time, and the least time that this clock measures to a few percent.
    pub(super) fn read(&self, reading: Reading) -> (f64, f64) {
        match (self.trusts_timestamps, reading.plausible_stamp()) {
            (true, Some(stamped)) => (stamped, if self.is_precise { PRECISE_SPAN } else { STAMPED_SPAN }),
            // Most likely a very short time rounded to zero, which a late wake-up must not stand for.
            (true, None) => (reading.wall, LONGEST_SPAN / 2.0),
            (false, _) => {
                let least = if self.repeats_in_a_loop { PRECISE_SPAN } else { STAMPED_SPAN };
                (reading.wall, (20.0 * self.latency).clamp(least, LONGEST_SPAN / 2.0))
            }
        }
    }

    /// The time of one run, if `reading` of as many runs as `next` says was long enough to tell.
    /// Either way, sets the number of repeats for the next reading.
    pub fn accept(&self, reading: Reading, next: &mut Repeats) -> Option<f64> {
        let (seconds, span) = self.read(reading);
        let (repeats, most) =
            (next.count, if self.repeats_in_a_loop { MOST_LOOPED_REPEATS } else { MOST_RECORDED_REPEATS });
        // The wall time bounds the growth, so that a timestamp that is far too short does no harm.
        let safe_growth = (LONGEST_SPAN / reading.wall).max(1.0);
        let growth = (1.25 * span / seconds).min(safe_growth).min(64.0);
        next.count = ((f64::from(repeats) * growth).ceil() as u32).clamp(1, most);
        let long_enough = seconds >= span || (repeats == most && seconds >= span / 8.0);
        long_enough.then(|| seconds / f64::from(repeats))
    }

    /// One positive sample of the time of one run. `run` repeats the kernel within one pass.
    pub async fn sample(
        &self,
        next: &mut Repeats,
        mut run: impl AsyncFnMut(u32) -> Result<Reading, Failure>,
    ) -> Result<f64, Failure> {
        let mut by_wall = 0.0;
        for _ in 0..12 {
            let reading = run(next.count).await?;
            by_wall = reading.wall / f64::from(next.count);
            if let Some(seconds) = self.accept(reading, next) {
                return Ok(seconds);
            }
        }
        Ok(by_wall.max(1e-9))
    }
}

impl Reading {
    /// The device cannot have taken longer than the wait for it, which browsers round to 1 ms.
    fn plausible_stamp(&self) -> Option<f64> {
        self.stamped.filter(|&stamped| stamped > 0.0 && stamped <= 1.1 * self.wall + 0.001)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use pollster::block_on;

    use super::*;

    const CHROME_TICK: f64 = 65_536e-9;

    /// A device whose clocks show a true duration through these functions.
    struct Fake {
        wall: fn(f64) -> f64,
        stamp: fn(f64) -> Option<f64>,
        longest: Cell<f64>,
    }

    impl Fake {
        fn with_stamp(stamp: fn(f64) -> Option<f64>) -> Fake {
            Fake { wall: |seconds| seconds + 0.002, stamp, longest: Cell::new(0.0) }
        }

        fn submit(&self, seconds: f64) -> Result<Reading, Failure> {
            self.longest.set(self.longest.get().max(seconds));
            Ok(Reading { wall: (self.wall)(seconds), stamped: (self.stamp)(seconds) })
        }

        fn calibrate(&self) -> Clock {
            block_on(Clock::calibrate(async |work| self.submit(work as f64 * 1e-7))).unwrap()
        }

        fn assert_accurate(&self, clock: Clock, tolerance: f64) {
            for truth in [5e-6, 4e-5, 1e-3, 6.9e-3, 0.1, 0.4] {
                let run = async |repeats| self.submit(truth * f64::from(repeats));
                let measured = block_on(clock.sample(&mut Repeats::default(), run)).unwrap();
                assert!((measured / truth - 1.0).abs() < tolerance, "{truth} was measured as {measured}");
            }
            assert!(self.longest.get() < 1.0, "a submission took {} s", self.longest.get());
        }
    }

    fn rounded(seconds: f64) -> Option<f64> {
        Some((seconds / CHROME_TICK).floor() * CHROME_TICK)
    }

    #[test]
    fn rounded_timestamps_are_good_to_one_percent() {
        let device = Fake::with_stamp(rounded);
        let clock = device.calibrate();
        assert!(clock.uses_timestamps());
        device.assert_accurate(clock, 0.01);
    }

    #[test]
    fn absent_or_false_timestamps_give_way_to_the_wall_clock() {
        let stamps: [fn(f64) -> Option<f64>; 5] =
            [|_| None, |_| Some(0.0), |time| Some(-time), |time| Some(time / 41.7), |time| Some(time * 41.7)];
        for stamp in stamps {
            let device = Fake::with_stamp(stamp);
            let clock = device.calibrate();
            assert!(!clock.uses_timestamps());
            device.assert_accurate(clock, 0.1);
        }
    }

    #[test]
    fn timestamps_that_fail_later_give_no_false_time() {
        let clock = Fake::with_stamp(rounded).calibrate();
        let stamps: [fn(f64) -> Option<f64>; 4] =
            [|_| Some(0.0), |_| Some(-1.0), |_| Some(1e6), |_| Some(1e-9)];
        for stamp in stamps {
            Fake::with_stamp(stamp).assert_accurate(clock, 0.1);
        }
    }

    #[test]
    fn completion_heard_every_tenth_of_a_second_does_not_spoil_timestamps() {
        let device = Fake { wall: |seconds| (seconds / 0.1).ceil() * 0.1, ..Fake::with_stamp(rounded) };
        let clock = device.calibrate();
        assert!(clock.uses_timestamps());
        device.assert_accurate(clock, 0.01);
    }

    #[test]
    fn a_late_wake_up_is_no_sample_of_a_run_that_rounds_to_zero() {
        let clock = Fake::with_stamp(rounded).calibrate();
        assert_eq!(
            clock.accept(Reading { wall: 0.1, stamped: rounded(2e-5) }, &mut Repeats::default()),
            None
        );
    }

    #[test]
    fn a_long_run_is_a_sample_and_a_short_one_sets_the_repeats() {
        let device = Fake::with_stamp(Some);
        let (clock, mut next) = (device.calibrate(), Repeats::default());
        assert_eq!(clock.accept(device.submit(0.1).unwrap(), &mut next), Some(0.1));
        assert_eq!(next.count, 1);
        assert_eq!(clock.accept(device.submit(0.001).unwrap(), &mut next), None);
        assert_eq!(next.count, 9);
    }

    #[test]
    fn a_clock_that_ticks_each_millisecond_times_the_quickest_kernels() {
        for truth in [2e-8, 1e-6, 3e-4, 0.05] {
            let run = async |repeats| {
                Ok(Reading { wall: (truth * f64::from(repeats) * 1e3 + 0.3).floor() / 1e3, stamped: None })
            };
            let measured = block_on(Clock::with_tick(1e-3).sample(&mut Repeats::default(), run)).unwrap();
            assert!((measured / truth - 1.0).abs() < 0.05, "{truth} was measured as {measured}");
        }
    }

    #[test]
    fn a_sample_is_positive_when_no_clock_moves() {
        let stopped = async |_| Ok(Reading { wall: 0.0, stamped: Some(0.0) });
        assert!(block_on(Clock::default().sample(&mut Repeats::default(), stopped)).unwrap() > 0.0);
    }
}
