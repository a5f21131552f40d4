/** The source text of the named members of a valid JSON object, where they are objects or arrays. */
export function memberTexts(json: string, names: string[]): Map<string, string> {
  const found = new Map<string, string>();
  let depth = 0;
  let name = '';
  let start = 0;
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') {
      const end = closingQuote(json, at);
      if (depth === 1) name = json.slice(at + 1, end);
      at = end;
    } else if (character === '{' || character === '[') {
      if (++depth === 2) start = at;
    } else if (character === '}' || character === ']') {
      if (--depth === 1 && names.includes(name)) found.set(name, json.slice(start, at + 1));
    }
  }
  return found;
}

function closingQuote(json: string, opening: number): number {
  let at = opening + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === '\\' ? 2 : 1;
  return at;
}
