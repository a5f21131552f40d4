import { posix } from 'node:path';
import type { Access } from '../engine/engine.ts';
import { Failure, messageOf } from '../failure.ts';
import { limits } from '../limits.ts';
import { warn } from '../log/log.ts';
import type { HistoryStore } from '../history/history.ts';
import { AccessDenied, type ObjectStore } from './object-store.ts';
import { isSealed, seal, unseal } from './seal.ts';

const DELETES_AT_ONCE = 16;

/** A history in the state's own bucket, under `<history.prefix>/<state key>/`. */
export function objectHistory(bucket: ObjectStore, access: Access, stateKey: string): HistoryStore {
  const keyOf = (file: string): string => posix.join('/', access.history.prefix, stateKey, file).slice(1);
  const location = (file: string): string => bucket.url(keyOf(file));

  function withRemedy(error: unknown): never {
    if (!(error instanceof AccessDenied)) throw error;
    const prefix = posix.join(posix.dirname(stateKey), 'concourse-history');
    throw new Failure(
      `${error.message}\nIf the policy grants only the state's folder, move the history there. Add this to source:\n` +
        `  history: {prefix: ${JSON.stringify(prefix)}}`,
    );
  }

  async function deleteFiles(files: string[]): Promise<void> {
    for (let start = 0; start < files.length; start += DELETES_AT_ONCE) {
      await Promise.all(files.slice(start, start + DELETES_AT_ONCE).map((file) => bucket.delete(keyOf(file))));
    }
  }

  return {
    defaultKeep: 1000,
    location,
    async readIndex() {
      const object = await bucket.get(keyOf('index.json'), limits.indexBytes).catch(withRemedy);
      return object && { body: object.body, token: object.token };
    },
    async writeIndex({ body, token, dropped }) {
      let written = await bucket.putIf(keyOf('index.json'), body, token).catch(withRemedy);
      // If the reply was lost, the retry was refused because of our own write, and the files still have to go.
      if (!written && dropped.length > 0) written = (await this.readIndex())?.body.equals(body) ?? false;
      if (!written) return false;
      await deleteFiles(dropped).catch((error: unknown) => {
        warn(`Files that the history no longer needs are left in ${location('')}. ${messageOf(error)}`);
      });
      return true;
    },
    async readFile(name) {
      const body = (await bucket.get(keyOf(name), limits.planBytes).catch(withRemedy))?.body;
      return body && isSealed(body) ? unseal(access, body, location(name)) : body;
    },
    async writeFile(name, body) {
      await bucket.put(keyOf(name), await seal(access, body)).catch(withRemedy);
    },
  };
}
