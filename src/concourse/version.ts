/** What Concourse keeps of a version: a flat object of strings. docs/reference.md lists the fields. */
export interface Version {
  readonly env_name: string;
  readonly [field: string]: string | undefined;
}

export function sameVersion(a: Version, b: Version | undefined): boolean {
  return b !== undefined && Object.keys({ ...a, ...b }).every((field) => a[field] === b[field]);
}

/** What `in` and `out` answer. */
export interface Reply {
  version: Version;
  metadata: { name: string; value: string }[];
}
