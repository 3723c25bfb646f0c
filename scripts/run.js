// Finds and runs other programs, on any platform and with no shell.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

export const targetFolder = resolve(root, process.env.CARGO_TARGET_DIR ?? "target");

/** The command line, as the Rust tests build it. */
export const nativeBinary = () => join(targetFolder, "debug/stormdrop");

/**
 * The path of the first of these programs that is on PATH.
 * @param {...string} names
 */
export function findProgram(...names) {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const suffix = process.platform === "win32" ? ".exe" : "";
  return names.flatMap((name) => folders.map((folder) => join(folder, name + suffix))).find(existsSync);
}

/**
 * Runs a program in the repository's root, and throws if it fails.
 * @param {string} program
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 */
export function run(program, args, env = process.env) {
  const { error, status, signal } = spawnSync(program, args, { cwd: root, env, stdio: "inherit" });
  if (error) throw new Error(`cannot run ${program}: ${error.message}`);
  if (status !== 0) throw failure([program, ...args], signal ?? status);
}

/**
 * Runs a program with each list of arguments, all at once, and throws at the end if any failed.
 * @param {string} program
 * @param {string[][]} lists
 */
export async function runTogether(program, lists) {
  const failureOf = async (/** @type {string[]} */ args) => {
    const [status, signal] = await once(spawn(program, args, { cwd: root, stdio: "inherit" }), "exit");
    return status === 0 ? undefined : failure([program, ...args], signal ?? status);
  };
  const failed = (await Promise.all(lists.map(failureOf))).find(Boolean);
  if (failed) throw failed;
}

/**
 * @param {string[]} command
 * @param {string | number | null} ending
 */
function failure(command, ending) {
  return new Error(`\`${command.join(" ")}\` ended with ${ending}`);
}

/**
 * What a program prints, or undefined if it is missing or fails.
 * @param {string} program
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 */
export function outputOf(program, args, env = process.env) {
  const { status, stdout } = spawnSync(program, args, { cwd: root, env, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/**
 * Runs a script's body, and reports a failure in a line and the exit code.
 * @param {() => Promise<void>} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    console.error(`\nerror: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  }
}
