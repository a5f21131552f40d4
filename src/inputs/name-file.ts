import { envName, slugOf } from '../config/env-name.ts';
import { Failure } from '../failure.ts';
import { FileFailure, readText } from '../formats/text.ts';

/** The environment that a file names. Blank lines and `#` comments are passed over, except in a text to slug. */
export function readName(path: string, label: string, slug = false): string {
  const content = readText(path, label);
  const [first, second] = (slug ? slugOf(content) : content)
    .split('\n')
    .map((text, index) => ({ name: text.replace(/(^|\s)#.*/, '').trim(), line: index + 1 }))
    .filter(({ name }) => name !== '');
  if (!first) throw new Failure(`${label} is empty. It must hold the environment's name.`);
  if (second) throw new FileFailure(label, second.line, "there is a second line. Keep only the environment's name.");
  return envName(first.name, `${label}, line ${first.line}: the name`);
}
