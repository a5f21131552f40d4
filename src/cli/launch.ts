import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

const SEAL_BYTES = 20;

export interface Launched {
  /** Whether V8 took the code from the cache. */
  cached: boolean;
  /** The content of a cache file, with all the code that has run so far. */
  makeCache(): Buffer;
}

/** Runs a bundle that lies beside this one. Its code cache spares the compiling; without one it is only slower. */
export function launch(name: string): Launched {
  const filename = join(__dirname, `${name}.cjs`);
  const bundle = readFileSync(filename);
  const script = new Script(bundle.toString('latin1'), {
    filename,
    cachedData: readCache(join(__dirname, `${name}.cache`), bundle),
  });
  // The build wraps each bundle in this function.
  (script.runInThisContext() as (require: NodeJS.Require) => void)(require);
  return {
    cached: script.cachedDataRejected === false,
    makeCache() {
      const code = script.createCachedData();
      return Buffer.concat([seal(bundle, code), code]);
    },
  };
}

function readCache(path: string, bundle: Buffer): Buffer | undefined {
  try {
    const cache = readFileSync(path);
    const code = cache.subarray(SEAL_BYTES);
    return seal(bundle, code).equals(cache.subarray(0, SEAL_BYTES)) ? code : undefined;
  } catch {
    return undefined;
  }
}

/** V8 runs a damaged cache, or that of any bundle of the same length. This guards against accidents, not attacks. */
function seal(bundle: Buffer, code: Buffer): Buffer {
  return createHash('sha1').update(`${process.version} ${process.arch}`).update(bundle).update(code).digest();
}
