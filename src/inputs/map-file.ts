import { FileFailure } from '../formats/text.ts';
import { isNull, parseYaml, type YamlEntries } from '../formats/yaml.ts';
import { warn } from '../log/log.ts';

export interface InputFile {
  path: string;
  /** For messages, like `var_files: repo/a.yml`. */
  label: string;
}

/** The entries of a YAML or JSON file that holds one map, or nothing. `expected` completes "must be a map of". */
export function parseMapFile(text: string, label: string, expected: string): YamlEntries {
  const root = parseYaml(text, label, (line, problem) => warn(`${label}, line ${line}: ${problem}`));
  if (!root || isNull(root)) return new Map();
  if (root.kind !== 'map') throw new FileFailure(label, root.line, `the file must be a map of ${expected}`);
  return root.entries;
}
