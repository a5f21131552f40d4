import { parseArgs } from 'node:util';
import { version } from '../../package.json';
import { readRequest } from '../concourse/request.ts';
import { Failure, messageOf } from '../failure.ts';
import { main } from '../main.ts';
import { historyTable } from './history.ts';
import { validate } from './validate/validate.ts';

const USAGE = `Usage: terraform-resource COMMAND

Concourse's steps. Each reads a JSON request on stdin:
  check                    list versions
  in DIR                   write a version's files to DIR
  out DIR                  plan, apply or destroy, with the inputs in DIR

For people:
  validate PIPELINE.yml    check every use of this resource type in a pipeline
      --type NAME          its name under resource_types, if that is not obvious
  history [ENV_NAME]       show an environment's revisions; reads {"source": ...} on stdin

  --help, --version
`;

// bin/terraform-resource hands the three steps to their own executables.
main(async () => {
  const { values, positionals } = readArguments();
  const [command, argument, ...extra] = positionals;
  if (values.help) return USAGE;
  if (values.version) return `${version}\n`;
  if (command === 'history' && extra.length === 0) return historyTable(await readRequest(), argument);
  if (command === 'validate' && argument) {
    const results = [argument, ...extra].map((path) => validate(path, values.type ?? []));
    if (!results.every(({ ok }) => ok)) process.exitCode = 1;
    return results.flatMap(({ lines }) => lines.map((line) => `${line}\n`)).join('');
  }
  throw new Failure(`${command ? `"${positionals.join(' ')}" is not a command.` : 'Name a command.'}\n${USAGE}`);
});

function readArguments(): { values: { help?: boolean; version?: boolean; type?: string[] }; positionals: string[] } {
  try {
    return parseArgs({
      allowPositionals: true,
      options: {
        help: { type: 'boolean', short: 'h' },
        version: { type: 'boolean' },
        type: { type: 'string', multiple: true },
      },
    });
  } catch (error) {
    throw new Failure(`${messageOf(error).split('. ')[0] ?? ''}.\n${USAGE}`);
  }
}
