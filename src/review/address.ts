/** A module call or a resource within an address: `module.db` and `[0]`. `key` is empty if there is none. */
export interface Part {
  name: string;
  key: string;
}

/** `a.b["c.d"].e` gives `a`, `b`, `["c.d"]` and `e`. */
export function tokens(address: string): string[] {
  return address.match(/\["(?:[^"\\]|\\.)*"\]|\[[^\]]*\]|[^.[]+/gs) ?? [];
}

/** Takes the first module call or resource off a list of tokens. */
function takePart(rest: string[]): Part {
  const name = rest.splice(0, rest[0] === 'data' || rest[0] === 'ephemeral' ? 3 : 2).join('.');
  return { name, key: rest[0]?.startsWith('[') ? (rest.shift() ?? '') : '' };
}

export function parts(address: string): Part[] {
  const rest = tokens(address);
  const found: Part[] = [];
  while (rest.length > 0) found.push(takePart(rest));
  return found;
}

/** `[0]` gives 0, and `["a"]` gives `a`. */
export function keyOf({ key }: Part): string | number | undefined {
  if (!key) return undefined;
  try {
    return JSON.parse(key.slice(1, -1).replace(/([$%])\1\{/g, '$1{')) as string | number;
  } catch {
    // HCL has escapes that JSON lacks.
    return key.slice(2, -2);
  }
}

export function typeOf(address: string): string {
  return (
    parts(address)
      .at(-1)
      ?.name.replace(/\.[^.]*$/, '') ?? ''
  );
}

/** The address of the block that declares an instance. */
export function withoutKeys(address: string): string {
  return parts(address)
    .map(({ name }) => name)
    .join('.');
}

/** The full address of something in a module instance; the root module's path is empty. */
export function within(modulePath: string, address: string): string {
  return modulePath ? `${modulePath}.${address}` : address;
}
