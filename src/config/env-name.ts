import { Failure } from '../failure.ts';
import type { Findings, Path } from './findings.ts';

const LONGEST = 255;

function tidy(raw: string): string {
  return raw.trim().replaceAll(' ', '-');
}

// The name is never shown: a wrong `env_name_file` may hold a secret.
function problemWith(name: string): string | undefined {
  if (name === '') return "is empty. Give the environment's name.";
  if (name.length > LONGEST) return `is longer than ${LONGEST} characters. Choose a shorter name.`;
  // Terraform takes the names that need no escaping in a URL's path.
  const stray = /[^\w.~$&+=:@-]/u.exec(name)?.[0];
  if (stray !== undefined) {
    const code = `U+${(stray.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;
    const character = /[!-~]/.test(stray) ? `\`${stray}\`` : code;
    return `has ${character}, which the name of a workspace may not. Use letters, digits, \`-\`, \`_\` and \`.\`.`;
  }
  if (name === '.' || name === '..') return 'would lead out of the folder of workspaces. Choose another name.';
  if (name.startsWith('-')) return 'starts with `-`, which Terraform would take for an option. Choose another name.';
  return undefined;
}

/** The workspace for a name as typed. `key` says where it came from. */
export function envName(raw: string, key: string): string {
  const problem = problemWith(tidy(raw));
  if (problem) throw new Failure(`${key} ${problem}`);
  return tidy(raw);
}

export function readEnvName(raw: string | undefined, path: Path, findings: Findings): string | undefined {
  if (raw === undefined) return undefined;
  const problem = problemWith(tidy(raw));
  if (problem) findings.refuse(path, problem);
  return problem ? undefined : tidy(raw);
}
