import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

const SEAL_BYTES = 20;

interface Chunk {
  filename: string;
  source: Buffer;
  script: Script;
  exports: unknown;
}

/** The build wraps each chunk in this function. */
type Wrapper = (require: (id: string) => unknown, module: { exports: unknown }) => void;

export interface Launched {
  /** The files that have run so far without a cache, or with one that V8 rejected. */
  uncached(): string[];
  /** Writes a cache beside each chunk that has run, with all the code that V8 has compiled for it. */
  saveCaches(): void;
}

/** Runs the executable whose chunks lie in the folder `name`. Code caches spare the compiling, and may be missing. */
export function launch(name: string): Launched {
  const chunks = new Map<string, Chunk>();

  function load(id: string): unknown {
    if (!id.startsWith('./')) return (require as (id: string) => unknown)(id);
    let chunk = chunks.get(id);
    if (!chunk) {
      chunks.set(id, (chunk = compile(join(__dirname, name, id))));
      (chunk.script.runInThisContext() as Wrapper)(load, chunk);
    }
    return chunk.exports;
  }

  load('./main.js');
  return {
    uncached: () => [...chunks].filter(([, { script }]) => script.cachedDataRejected !== false).map(([id]) => id),
    saveCaches() {
      for (const { filename, source, script } of chunks.values()) {
        const code = script.createCachedData();
        writeFileSync(`${filename}.cache`, Buffer.concat([seal(source, code), code]));
      }
    },
  };
}

function compile(filename: string): Chunk {
  const source = readFileSync(filename);
  const script = new Script(source.toString('latin1'), { filename, cachedData: readCache(filename, source) });
  return { filename, source, script, exports: {} };
}

function readCache(filename: string, source: Buffer): Buffer | undefined {
  try {
    const cache = readFileSync(`${filename}.cache`);
    const code = cache.subarray(SEAL_BYTES);
    return seal(source, code).equals(cache.subarray(0, SEAL_BYTES)) ? code : undefined;
  } catch {
    return undefined;
  }
}

/** V8 runs a damaged cache, or that of any source of the same length. This guards against accidents, not attacks. */
function seal(source: Buffer, code: Buffer): Buffer {
  return createHash('sha1').update(`${process.version} ${process.arch}`).update(source).update(code).digest();
}
