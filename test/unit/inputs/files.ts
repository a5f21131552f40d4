import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../../src/formats/json.ts';
import { readDeclarations } from '../../../src/inputs/declarations.ts';
import { readVariables, writeVariables } from '../../../src/inputs/variables.ts';
import { scratchDir } from '../../support/scratch.ts';

export function inputFiles(files) {
  const dir = scratchDir('inputs', files);
  return Object.keys(files).map((name) => ({ path: join(dir, name), label: name }));
}

export function written(files, { module = {}, vars = {}, env = {} } = {}) {
  const dir = scratchDir('module', module);
  return { dir, ...writeVariables(readVariables(vars, inputFiles(files)), readDeclarations(dir), scratchDir(), env) };
}

/** What Terraform is handed for one YAML or JSON var file. */
export function valuesOf(content, name = 'v.yml') {
  const [path] = written({ [name]: content }).files;
  return path ? parseJson(readFileSync(path, 'utf8')) : {};
}
