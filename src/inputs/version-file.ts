import type { Version } from '../concourse/version.ts';
import { Failure } from '../failure.ts';
import { isObject } from '../formats/json.ts';
import { readText } from '../formats/text.ts';
import type { InputFile } from './map-file.ts';

export function readVersion({ path, label }: InputFile): Version {
  const text = readText(path, label);
  let version: unknown;
  try {
    version = JSON.parse(text);
  } catch {
    version = undefined;
  }
  if (isObject(version) && version.env_name && Object.values(version).every((field) => typeof field === 'string')) {
    return version as Version;
  }
  throw new Failure(`${label} is not a version. Name the version.json that a get of the plan wrote.`);
}
