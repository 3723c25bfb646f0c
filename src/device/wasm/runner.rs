//! The worker in which wasm kernels run, which `pkg/src/runner.ts` serves. A kernel that traps or hangs ends only that.

use serde::{Deserialize, Serialize};
use tsify::Tsify;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::program::Launch;
use crate::trial::Failure;

/// For anything but a kernel whose time is known to be short.
pub const LONGEST_SECONDS: f64 = 600.0;

#[wasm_bindgen(typescript_custom_section)]
const RUNNER: &str =
    "export type RunnerAnswer = { value?: RunnerFacts | Uint8Array | number | undefined; failure?: Failure };
export interface Runner {
    call(request: RunnerRequest, seconds: number): Promise<RunnerAnswer>;
    close(): void;
}
export interface Runners {
    start(): Runner;
}";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Runners")]
    #[derive(Clone)]
    pub type Runners;

    #[wasm_bindgen(method)]
    fn start(runners: &Runners) -> JsRunner;

    type JsRunner;

    #[wasm_bindgen(method)]
    fn call(runner: &JsRunner, request: JsValue, seconds: f64) -> js_sys::Promise;

    #[wasm_bindgen(method)]
    fn close(runner: &JsRunner);

    type Answer;

    #[wasm_bindgen(method, getter)]
    fn value(answer: &Answer) -> JsValue;

    #[wasm_bindgen(method, getter)]
    fn failure(answer: &Answer) -> JsValue;
}

#[derive(Serialize, Tsify)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum RunnerRequest<'a> {
    /// Gives its facts.
    Open {
        threads: Option<u32>,
    },
    /// Gives the address of some zeros.
    Allocate {
        bytes: u32,
    },
    Free {
        address: u32,
    },
    Write {
        address: u32,
        #[tsify(type = "Uint8Array")]
        contents: &'a serde_bytes::Bytes,
    },
    Read {
        address: u32,
        bytes: u32,
    },
    Fill {
        address: u32,
        bytes: u32,
        word: u32,
    },
    /// Gives the module's number.
    Compile {
        #[tsify(type = "Uint8Array<ArrayBuffer>")]
        binary: &'a serde_bytes::Bytes,
    },
    Unload {
        module: u32,
    },
    Optimise {
        module: u32,
        launches: &'a [Launch],
    },
    /// Gives the seconds of all the repeats. Before each, the buffers at the positions `moved` take the next of `moves` for addresses.
    Run {
        module: u32,
        launches: &'a [Launch],
        addresses: Vec<u32>,
        repeats: u32,
        moved: Vec<u32>,
        moves: Vec<u32>,
    },
}

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct RunnerFacts {
    pub processor: String,
    pub is_x86: bool,
    /// A browser's user agent, or the name and the version of what else it runs in.
    pub engine: String,
    pub relaxed_simd: bool,
    pub threads: u32,
    /// The seconds between two readings of the clock that differ.
    pub tick: f64,
    /// Why it has fewer threads than it should.
    #[tsify(optional)]
    pub shortfall: Option<String>,
}

/// Dropping it ends the worker.
pub struct Runner(JsRunner);

impl Runner {
    pub fn start(runners: &Runners) -> Runner {
        Runner(runners.start())
    }

    /// Requests are served in order, whether or not their answers are awaited.
    pub fn send(&self, request: RunnerRequest, seconds: f64) -> js_sys::Promise {
        self.0.call(serde_wasm_bindgen::to_value(&request).expect("it is plain data"), seconds)
    }

    pub fn ask(&self, request: RunnerRequest) -> impl Future<Output = Result<JsValue, Failure>> + use<> {
        answer(self.send(request, LONGEST_SECONDS))
    }
}

pub async fn answer(promise: js_sys::Promise) -> Result<JsValue, Failure> {
    let answer: Answer = JsFuture::from(promise).await.expect("a failure is an answer").unchecked_into();
    let failure: Option<Failure> =
        serde_wasm_bindgen::from_value(answer.failure()).expect("it has that type");
    failure.map_or_else(|| Ok(answer.value()), Err)
}

pub fn number(value: JsValue) -> f64 {
    value.as_f64().expect("the request gives a number")
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.0.close();
    }
}
