import { resolve } from 'node:path';
import { credentialsIn } from '../config/credentials.ts';
import type { PutSettings } from '../config/settings.ts';
import { FileFailure, lineAt, readText } from '../formats/text.ts';
import { isNull, parseYamlMap } from '../formats/yaml.ts';
import { warnOfCredentialsInInputs, withFilesFound } from './credential-files.ts';
import { findInput } from './inputs.ts';
import type { InputFile } from './place.ts';

/** The settings with `env_files` laid over `env`, and with the token and configuration files that they name found. */
export function withEnvFiles(settings: PutSettings, root: string): PutSettings {
  const { source, envFiles, terraformSource } = settings;
  const files = envFiles.map((path) => readEnvFile(findInput(root, 'env_files', path, 'file')));
  const fromFiles = Object.fromEntries(files.flatMap((file) => Object.entries(file)));
  warnOfCredentialsInInputs(source, fromFiles);
  const merged = {
    ...source,
    env: { ...source.env, ...fromFiles },
    credentials: [...source.credentials, ...credentialsIn(files)],
  };
  return { ...settings, source: withFilesFound(merged, { configuration: resolve(root, terraformSource), step: root }) };
}

const NAME = String.raw`[A-Za-z_][\w.-]*`;
const START = String.raw`[ \t]*(?:(?:export|set|SET|declare[ \t]+-x)[ \t]+)?(${NAME})[ \t]*=`;
const SKIPPED = /(?:[ \t]*(?:#.*)?(?:\n|$))*/y;
const ASSIGNMENT = new RegExp(START, 'y');
// As in a shell, quoted pieces may follow each other: 'it'\''s'.
const QUOTED = /[ \t]*((?:'[^']*'|"[^"\\]*(?:\\[^][^"\\]*)*"|\\['"])+);?(?:[ \t]+#.*|[ \t]*)(?:\n|$)/y;
const PIECE = /'([^']*)'|"([^"\\]*(?:\\[^][^"\\]*)*)"|\\(.)/g;
const ESCAPES = new Map(Object.entries({ n: '\n', r: '\r', '\n': '', '"': '"', '\\': '\\', $: '$', '`': '`' }));

/** dotenv, YAML or JSON: the first line with content tells which, whatever the file is called. */
export function readEnvFile({ path, label }: InputFile): Record<string, string> {
  const text = readText(path, label);
  const isDotenv = matchAt(ASSIGNMENT, text, matchAt(SKIPPED, text, 0)?.[0].length ?? 0) !== null;
  return Object.fromEntries(isDotenv ? parseDotenv(text, label) : parseMap(text, label));
}

function parseMap(text: string, label: string): [string, string][] {
  const entries = parseYamlMap(text, label, 'names to values, written `NAME=value` or `NAME: value`.');
  return [...entries].flatMap(([name, { line, value }]): [string, string][] => {
    if (!/^[^=\s\0]+$/.test(name)) {
      throw new FileFailure(label, line, 'the key cannot name an environment variable. Write `NAME: value`.');
    }
    if (value.kind !== 'scalar' || value.text.includes('\0')) {
      throw new FileFailure(
        label,
        line,
        'the value must be one piece of text. Put each variable at the top level, and JSON in quotes.',
      );
    }
    return isNull(value) ? [] : [[name, value.text]];
  });
}

/** The `dotenv` package would cut a password at `#`, and pass over a broken line without a word. */
function parseDotenv(text: string, label: string): [string, string][] {
  const entries: [string, string][] = [];
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    const match = matchAt(pattern, text, at);
    at += match?.[0].length ?? 0;
    return match;
  };
  const failure = (problem: string): FileFailure => new FileFailure(label, lineAt(text, at), problem);
  for (take(SKIPPED); at < text.length; take(SKIPPED)) {
    const name = take(ASSIGNMENT)?.[1];
    if (!name) throw failure('this is not `NAME=value`. Put a value of several lines in quotes.');
    if (!matchAt(/[ \t]*["']/y, text, at)) {
      entries.push([name, (take(/[^\n]*/y)?.[0] ?? '').replace(/[ \t]#.*/, '').trim()]);
      continue;
    }
    const quoted = take(QUOTED)?.[1];
    if (!quoted) throw failure('a quote is not closed, or text follows it. Put the whole value in single quotes.');
    entries.push([name, quoted.replace(PIECE, unquote)]);
  }
  return entries;
}

function unquote(_: string, single?: string, double?: string, escaped?: string): string {
  return (
    single ?? escaped ?? (double ?? '').replace(/\\([^])/g, (whole, letter: string) => ESCAPES.get(letter) ?? whole)
  );
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}
