//! Shares a network's trials among its tasks.

/// The trials that count as one of Ansor's rounds.
const ROUND: usize = 16;
/// The rounds over which a task's recent gain is taken.
const WINDOW: usize = 3;
/// The weight of that gain, beside an estimate of what it could still gain.
const RECENT_WEIGHT: f64 = 0.2;
/// A task is expected to come within this factor of the best rate among similar tasks.
const SIMILAR_RATE_FACTOR: f64 = 2.0;
/// A turn costs a new process, so a task that has had many trials gets longer ones.
const LONGEST_TURN: usize = 8 * ROUND;
/// A turn that is shortened keeps this many trials, which pays for opening the task.
pub const SHORTEST_TURN: usize = 4;
/// With a prior, a first turn this short gets most of what there is to gain, and later ones are worth this much less.
const ADVISED_TURN: usize = 6;
const ADVISED_DISCOUNT: f64 = 0.15;

pub struct Standing {
    /// The layers that run it.
    pub layers: f64,
    pub operations: f64,
    /// The time of each trial, which is infinite for a failure.
    pub trials: Vec<f64>,
    /// Its best time, or an estimate while it has none.
    pub seconds: f64,
    /// The positions of the tasks that are like it.
    pub similar: Vec<usize>,
    pub is_exhausted: bool,
    /// The turns that it is having.
    pub running: usize,
    /// A prior knows tasks like it.
    pub is_advised: bool,
}

/// A task's turn on some of the workers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn {
    pub task: usize,
    pub trials: usize,
    pub workers: usize,
}

/// Ansor's gradient rule: the turn goes to the task whose next round should shorten the network's time most. An untried
/// task could gain all of its time, so the heaviest come first and need no warm-up.
///
/// The turn has one of the `workers`, since a second would wait through every comparison. A task that has had a trial can
/// have several turns at once, which share what it may gain.
pub fn next_turn(tasks: &[Standing], workers: usize) -> Option<Turn> {
    let gain = |task: &Standing| {
        let (rounds, now) = (1.0 + task.trials.len() as f64 / ROUND as f64, task.seconds);
        let earlier = task.trials.len().saturating_sub(WINDOW * ROUND).max(1);
        let before = task.trials.iter().take(earlier).copied().fold(f64::INFINITY, f64::min);
        let recent = if before.is_finite() { (before - now).max(0.0) / WINDOW as f64 } else { 0.0 };
        let others = task.similar.iter().map(|&other| &tasks[other]).filter(|other| !other.trials.is_empty());
        let other = others
            .map(|other| task.operations * other.seconds / other.operations)
            .fold(f64::INFINITY, f64::min);
        // What is left to gain falls as 1 / rounds, and so a round's gain as the square of that. A similar task's rate may be
        // out of reach, so that estimate shrinks too.
        let potential = (now / rounds.powi(2)).max((now - SIMILAR_RATE_FACTOR * other) / rounds);
        let potential =
            if task.is_advised && task.trials.len() > 1 { ADVISED_DISCOUNT * potential } else { potential };
        task.layers * (RECENT_WEIGHT * recent + (1.0 - RECENT_WEIGHT) * potential) / (1 + task.running) as f64
    };
    let is_open = |task: &Standing| !task.is_exhausted && (task.running == 0 || !task.trials.is_empty());
    let open = tasks.iter().enumerate().filter(|(_, task)| is_open(task)).rev();
    let (chosen, task) = open.max_by(|a, b| gain(a.1).total_cmp(&gain(b.1)))?;
    let shortest = match task.trials.len() {
        // Other workers are waiting for it to have a trial.
        0 if workers > tasks.len() => 1,
        _ if task.is_advised => ADVISED_TURN,
        _ => ROUND,
    };
    Some(Turn { task: chosen, trials: (task.trials.len() / 2).clamp(shortest, LONGEST_TURN), workers: 1 })
}

/// A total in whole parts that follow the tasks' shares of the network's time.
pub fn shares(total: usize, tasks: &[Standing]) -> Vec<usize> {
    let all: f64 = tasks.iter().map(|task| task.layers * task.seconds).sum();
    let (mut sofar, mut given) = (0.0, 0);
    let part = |task: &Standing| {
        sofar += task.layers * task.seconds;
        let reached = (total as f64 * sofar / all).round() as usize;
        reached - std::mem::replace(&mut given, reached)
    };
    tasks.iter().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(layers: f64, seconds: f64, trials: usize) -> Standing {
        let trials = vec![seconds; trials];
        Standing {
            layers,
            operations: 1.0,
            trials,
            seconds,
            similar: Vec::new(),
            is_exhausted: false,
            running: 0,
            is_advised: false,
        }
    }

    fn chosen(tasks: &[Standing]) -> Option<usize> {
        next_turn(tasks, 1).map(|turn| turn.task)
    }

    #[test]
    fn a_task_weighs_as_much_as_all_its_layers() {
        assert_eq!(chosen(&[task(1.0, 3.0, 0), task(4.0, 1.0, 0)]), Some(1));
    }

    #[test]
    fn a_task_that_still_gains_goes_before_one_that_has_settled() {
        let mut gaining = task(1.0, 1.0, 64);
        gaining.trials[..40].fill(2.0);
        assert_eq!(chosen(&[task(1.0, 1.1, 64), gaining]), Some(1));
    }

    #[test]
    fn a_light_task_is_tried_before_a_heavy_one_that_has_settled_gets_more() {
        assert_eq!(chosen(&[task(1.0, 20.0, 64), task(1.0, 1.0, 0)]), Some(1));
    }

    #[test]
    fn a_task_that_lags_behind_its_like_goes_first() {
        let lagging = Standing { similar: vec![2], ..task(1.0, 1.0, 64) };
        assert_eq!(chosen(&[task(1.0, 1.1, 64), lagging, task(1.0, 0.1, 64)]), Some(1));
    }

    #[test]
    fn with_a_prior_light_tasks_get_a_short_turn_before_a_heavy_one_gets_a_second() {
        let tasks =
            |is_advised| [task(1.0, 4.0, 6), task(1.0, 1.0, 0)].map(|task| Standing { is_advised, ..task });
        let turns = [false, true].map(|advised| next_turn(&tasks(advised), 1).unwrap());
        assert_eq!(turns.map(|turn| (turn.task, turn.trials)), [(0, 16), (1, 6)]);
    }

    #[test]
    fn a_heavy_task_gets_several_turns_at_once_but_not_before_its_first_trial() {
        let tasks = |running, trials| [Standing { running, ..task(1.0, 6.0, trials) }, task(1.0, 2.5, 1)];
        assert_eq!([tasks(1, 1), tasks(2, 1), tasks(1, 0)].map(|tasks| chosen(&tasks)), [0, 1, 1].map(Some));
    }

    #[test]
    fn an_exhausted_task_gets_no_turn() {
        let spent = || Standing { is_exhausted: true, ..task(1.0, 9.0, 5) };
        assert_eq!((chosen(&[spent(), task(1.0, 1.0, 5)]), chosen(&[spent()])), (Some(1), None));
    }

    #[test]
    fn shares_follow_the_time_and_add_up() {
        assert_eq!(shares(100, &[task(2.0, 3.0, 0), task(1.0, 3.0, 0), task(1.0, 1.0, 0)]), [60, 30, 10]);
        assert_eq!(shares(7, &[1.0; 3].map(|seconds| task(1.0, seconds, 0))).iter().sum::<usize>(), 7);
    }
}
