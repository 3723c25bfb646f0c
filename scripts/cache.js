import { homedir } from "node:os";
import { join } from "node:path";

/**
 * A folder for a tool that the scripts install, shared by all of this user's clones.
 * @param {string} name
 */
export function cacheFolder(name) {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const usual = join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache");
  return join(XDG_CACHE_HOME || LOCALAPPDATA || usual, "stormdrop", name);
}
