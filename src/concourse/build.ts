const VARIABLES = [
  'BUILD_ID',
  'BUILD_NAME',
  'BUILD_JOB_NAME',
  'BUILD_PIPELINE_NAME',
  'BUILD_TEAM_NAME',
  'ATC_EXTERNAL_URL',
] as const;

export interface Build {
  /** The same for all steps of one build, and for no other. */
  key: string;
  /** For people: `pipeline/job #7`. */
  name: string;
  /** Its page, where Concourse says. */
  url: string | undefined;
  /** Only for a put of a resource with `expose_build_created_by`, in a build that a person has started. */
  createdBy: string | undefined;
}

/** Absent outside Concourse. */
export function currentBuild(): Build | undefined {
  const { BUILD_ID, BUILD_NAME, BUILD_JOB_NAME, BUILD_PIPELINE_NAME, ATC_EXTERNAL_URL = '' } = process.env;
  if (!BUILD_ID) return undefined;
  const job = [BUILD_PIPELINE_NAME, BUILD_JOB_NAME].filter(Boolean).join('/');
  return {
    key: `${ATC_EXTERNAL_URL}/builds/${BUILD_ID}`,
    name: `${job} #${BUILD_NAME ?? BUILD_ID}`.trim(),
    url: process.env.BUILD_URL || undefined,
    createdBy: process.env.BUILD_CREATED_BY || undefined,
  };
}

export function buildVariables(): Record<string, string> {
  return Object.fromEntries(VARIABLES.map((name) => [`TF_VAR_${name.toLowerCase()}`, process.env[name] ?? '']));
}
