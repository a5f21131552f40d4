import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { messageOf } from '../failure.ts';
import { jsonMembers } from '../formats/json-members.ts';
import { say, warn } from '../log/log.ts';
import { localBinding } from '../engine/binding.ts';
import { saveOrKeep } from '../engine/unsaved-state.ts';
import type { Workspace } from '../stores/backend.ts';
import type { ObjectStore } from '../stores/object-store.ts';

const CHECKPOINT_MS = 2000;

/** Terraform works on a local copy of the state, in the default workspace, as under the old resource. */
export function storageWorkspace(
  bucket: ObjectStore,
  keys: Record<'state' | 'tainted', string>,
  download: () => Promise<Buffer | undefined>,
): Workspace {
  const binding = localBinding('default');

  /** Nothing while Terraform is in the middle of writing it. */
  function localState(): Buffer | undefined {
    const content = existsSync(binding.file) ? readFileSync(binding.file) : undefined;
    return content && jsonMembers(content).whole ? content : undefined;
  }

  async function save(content: Buffer, tainted: boolean): Promise<void> {
    const [key, other] = tainted ? [keys.tainted, keys.state] : [keys.state, keys.tainted];
    await saveOrKeep(content, `upload it to ${bucket.url(key)}`, () => bucket.put(key, content));
    if (tainted) say(`The state of the failed run is in ${bucket.url(key)}; the next put starts from it.`, 'yellow');
    await bucket.delete(other).catch((error: unknown) => warn(messageOf(error)));
  }

  /** Uploads the state as Terraform goes, so that a kill costs a few seconds' work and not the whole apply. */
  function startCheckpoints(uploaded: Buffer | undefined): () => Promise<void> {
    let upload: Promise<void> | undefined;
    const timer = setInterval(() => {
      const content = upload ? undefined : localState();
      if (!content || uploaded?.equals(content)) return;
      uploaded = content;
      upload = bucket
        .put(keys.tainted, content)
        .catch(() => (uploaded = undefined))
        .then(() => (upload = undefined));
    }, CHECKPOINT_MS);
    return async () => {
      clearInterval(timer);
      await upload;
    };
  }

  return {
    unlocked: true,
    requireWritable: () => bucket.requireWritable(keys.state),
    bind: () => Promise.resolve(binding),
    async withState<T>(command: () => Promise<T>, succeeded?: (result: T) => boolean): Promise<T> {
      const before = await download();
      if (before) writeFileSync(binding.file, before, { mode: 0o600 });
      else rmSync(binding.file, { force: true });
      if (!succeeded) return command();

      const stopCheckpoints = startCheckpoints(before);
      let good = false;
      try {
        const result = await command();
        good = succeeded(result);
        return result;
      } finally {
        await stopCheckpoints();
        const after = localState();
        if (after && (good || !before?.equals(after))) await save(after, !good);
      }
    },
    push: (state) => save(state, true),
    unlock: () => Promise.resolve(false),
    async remove() {
      await Promise.all([bucket.delete(keys.tainted), bucket.delete(keys.state)]);
      return true;
    },
  };
}
