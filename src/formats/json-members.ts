const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = Buffer.from('"\\,:{}[]');

/**
 * The text of each member of a JSON object, unparsed, so that the outputs of a large state can be read with exact
 * numbers while its resources are skipped. Text that is cut off gives the members that are whole.
 */
export function jsonMembers(json: Buffer): { members: Map<string, Buffer>; whole: boolean } {
  const members = new Map<string, Buffer>();
  let depth = 0;
  let start = 0;
  let name: string | undefined;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (++depth === 1) start = at + 1;
    } else if (depth > 1) {
      if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
    } else if (depth === 1 && byte === COLON) {
      name = json.toString('utf8', start, at).trim().slice(1, -1);
      start = at + 1;
    } else if (depth === 1 && (byte === COMMA || byte === CLOSE_OBJECT)) {
      if (name !== undefined) members.set(name, json.subarray(start, at));
      if (byte === CLOSE_OBJECT) return { members, whole: true };
      name = undefined;
      start = at + 1;
    }
  }
  return { members, whole: false };
}
