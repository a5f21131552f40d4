import { run, type Exit } from './process.ts';
import { scratchDir, type Files } from './scratch.ts';
import { engines, toolEnv, type EngineName } from './tools.ts';

export interface Workspace {
  engine: EngineName;
  backendType: string;
  backendConfig: unknown;
  name: string;
}

/** Runs bare Terraform on a workspace, which it creates if need be. `files` is the root module, without a backend. */
export async function laptop(workspace: Workspace, files: Files, args: string[]): Promise<Exit & { dir: string }> {
  const backend = { terraform: { backend: { [workspace.backendType]: workspace.backendConfig } } };
  const dir = scratchDir('laptop', { ...files, 'laptop_override.tf.json': JSON.stringify(backend) });
  const env = { ...toolEnv(workspace.engine), TF_INPUT: '0', TF_VAR_env_name: workspace.name };
  const terraform = (...command: string[]) => run(engines[workspace.engine].binary, command, { cwd: dir, env });
  // An old pg backend has no default workspace to start in.
  await terraform('init').catch(() =>
    run(engines[workspace.engine].binary, ['init'], { cwd: dir, env: { ...env, TF_WORKSPACE: workspace.name } }),
  );
  if (workspace.name !== 'default') {
    await terraform('workspace', 'select', workspace.name).catch(() => terraform('workspace', 'new', workspace.name));
  }
  return { ...(await terraform(...args)), dir };
}
