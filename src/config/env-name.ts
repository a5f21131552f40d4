import { Failure } from '../failure.ts';
import { sha256 } from '../formats/digest.ts';
import type { Findings, Path } from './findings.ts';

const LONGEST = 255;

// Kubernetes is the strictest backend: a name is a part of a host name there, and the value of a label.
const UNIVERSAL = /^(?=.{1,63}$)(?!concourse-history-)[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/;
const SLUG_WORDS = 40;

/** A name that every backend takes. Unless the text is one already, its digest keeps similar texts apart. */
export function slugOf(raw: string): string {
  const text = raw.trim();
  if (text === '' || UNIVERSAL.test(text)) return text;
  const letters = text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const words = (letters.match(/[a-z0-9]+/g) ?? []).join('-').slice(0, SLUG_WORDS).replace(/-$/, '');
  const digest = sha256(text).slice(0, 8);
  return UNIVERSAL.test(`${words}-${digest}`) ? `${words}-${digest}` : `env-${words && `${words}-`}${digest}`;
}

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
    return `has ${character}, which the name of a workspace may not. Use letters, digits, \`-\`, \`_\` and \`.\`, or set \`slug_name: true\`.`;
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

export function readEnvName(raw: string | undefined, path: Path, findings: Findings, slug = false): string | undefined {
  if (raw === undefined) return undefined;
  // `slug_name` may be a ((var)) that is not filled in yet.
  const mayBeSlug = ['source', 'params'].some((section) => findings.isSkipped([section, 'slug_name']));
  const name = slug || mayBeSlug ? slugOf(raw) : tidy(raw);
  const problem = problemWith(name);
  if (problem) findings.refuse(path, problem);
  return problem ? undefined : name;
}
