import { quoted } from '../formats/hcl-literals.ts';
import { FileFailure, readText } from '../formats/text.ts';
import { isNull } from '../formats/yaml.ts';
import { parseMapFile, type InputFile } from './map-file.ts';

const NAME = String.raw`[\p{ID_Start}_][\p{ID_Continue}-]*`;
// A key in quotes may hold anything but a template, which the generated HCL would evaluate.
const KEY = String.raw`"(?:\\["\\nrt]|\\u[\da-fA-F]{4}|\$\$\{|%%\{|[$%](?!\{)(?!(?<=\$)\$\{|(?<=%)%\{)|[^"\\$%\p{Cc}])*"`;
const STEP = String.raw`${NAME}(?:\[(?:\d+|${KEY})\])?`;
const ADDRESS = new RegExp(String.raw`^(?:module\.${STEP}\.)*(?!(?:module|data)\.)${NAME}\.${STEP}$`, 'u');
const LONGEST_ADDRESS = 4096;

/** Addresses and their IDs, as written. A later file overrides an earlier one. */
export function readImports(files: InputFile[]): Map<string, string> {
  const imports = new Map<string, string>();
  for (const { path, label } of files) {
    const entries = parseMapFile(readText(path, label), label, 'addresses to IDs, such as `aws_vpc.main: vpc-1234`.');
    for (const [address, { line, value }] of entries) {
      if (address.length > LONGEST_ADDRESS || !ADDRESS.test(address)) {
        const problem = 'the key is not a resource\'s address, such as `aws_vpc.main` or `module.a.aws_vpc.b["key"]`.';
        throw new FileFailure(label, line, problem);
      }
      if (value.kind !== 'scalar' || isNull(value) || value.text === '' || value.text.includes('\0')) {
        throw new FileFailure(label, line, 'the address needs an ID, as one piece of text.');
      }
      imports.set(address, value.text);
    }
  }
  return imports;
}

export function importBlocks(imports: ReadonlyMap<string, string>): string {
  return [...imports].map(([address, id]) => `import {\n  to = ${address}\n  id = ${quoted(id)}\n}\n`).join('\n');
}
