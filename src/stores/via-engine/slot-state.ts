import { Failure } from '../../failure.ts';
import { contentDigest, parseState, type StateContent } from '../../formats/state.ts';
import type { State, StateReader } from '../backend.ts';
import type { Slot } from './slots.ts';

/** The output that holds the history in a side workspace. */
export const HISTORY_OUTPUT = 'concourse_history';

export async function pullState(slot: Slot): Promise<StateContent | undefined> {
  const content = await slot.pull();
  // For a backend that holds nothing, Terraform prints nothing, or a state with no lineage.
  if (!content?.includes('{')) return undefined;
  const state = parseState(content, `The state in ${slot.location}`);
  return state.blank && state.lineage === '' ? undefined : state;
}

/** A state that only Terraform can fetch, and only whole. */
export function slotState(slot: Slot): StateReader {
  async function read(): Promise<State | undefined> {
    const state = await pullState(slot);
    if (!state) return undefined;
    if (HISTORY_OUTPUT in state.outputs) {
      throw new Failure(
        `${slot.location} holds this resource's history, not a state. With the http backend, the server must keep a ` +
          'separate state for each path. Delete this one there.',
      );
    }
    const digest = `${state.lineage}/${state.serial}/${contentDigest(state)}`;
    return { ...state, digest, tag: digest };
  }
  return {
    read,
    async head() {
      const state = await read();
      if (!state) return undefined;
      const { serial, lineage, tag, digest, blank } = state;
      return { serial, lineage, tag, digest: () => Promise.resolve(digest), isListable: () => Promise.resolve(!blank) };
    },
  };
}
