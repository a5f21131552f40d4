import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { programs, providers, type ProgramName } from './catalog.ts';
import { findOrInstall, install, installOnce, toolsDir } from './install.ts';
import { scratchDir } from './scratch.ts';

const paths = new Map<ProgramName, string>();

/** The path of a program: from PATH if its version fits, else from .tools/, where it is installed on first use. */
export function tool(name: ProgramName): string {
  if (!paths.has(name)) paths.set(name, findOrInstall(name, programs[name]));
  return paths.get(name)!;
}

const engine = (kind: 'terraform' | 'opentofu', program: ProgramName) => ({
  engine: kind,
  get binary() {
    return tool(program);
  },
  get binDir() {
    return dirname(tool(program));
  },
});

export const engines = {
  terraform: engine('terraform', 'terraform'),
  opentofu: engine('opentofu', 'tofu'),
  'terraform-1.5.7': engine('terraform', 'terraform-1.5.7'),
  'terraform-0.13': engine('terraform', 'terraform-0.13'),
  'terraform-0.12': engine('terraform', 'terraform-0.12'),
  'terraform-0.11': engine('terraform', 'terraform-0.11'),
};
export type EngineName = keyof typeof engines;

/** Before 0.13, providers lie in one flat folder and there are no mirrors. */
const hasMirrors = (name: EngineName) => name !== 'terraform-0.11' && name !== 'terraform-0.12';

/** The CLI configuration under which the engine installs providers from this folder alone. */
export const mirrorConfig = (mirror: string) =>
  `provider_installation {\n  filesystem_mirror {\n    path = "${mirror}"\n  }\n}\n`;

/** A clean environment with a HOME of its own, in which the engine finds providers without a network. */
export function toolEnv(name: EngineName = 'terraform', { withProviders = true } = {}): Record<string, string> {
  const home = scratchDir('home');
  const mirror = withProviders ? providerMirror() : scratchDir('mirror');
  const config = join(home, 'cli.tfrc');
  writeFileSync(config, mirrorConfig(mirror));
  if (!hasMirrors(name)) linkProviders(() => join(home, '.terraform.d/plugins'));
  return {
    PATH: [engines[name].binDir, dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'].join(delimiter),
    HOME: home,
    TF_CLI_CONFIG_FILE: config,
    AWS_EC2_METADATA_DISABLED: 'true',
    CHECKPOINT_DISABLE: '1',
  };
}

let mirrorDir: string | undefined;

/** A filesystem mirror of the catalog's providers, under the registry names of both engines. */
export function providerMirror(): string {
  if (mirrorDir) return mirrorDir;
  const dir = scratchDir('mirror');
  for (const host of ['registry.terraform.io', 'registry.opentofu.org']) {
    linkProviders((path) => join(dir, host, 'hashicorp', path));
  }
  return (mirrorDir = dir);
}

/** Links each provider into the folder given for its `name/version/platform`. */
function linkProviders(folderFor: (path: string) => string): void {
  const root = join(toolsDir, 'main/plugins/registry.terraform.io/hashicorp');
  const wanted = Object.entries(providers);
  const missing = wanted.filter(([name, version]) => !existsSync(join(root, name, version)));
  const packages = missing.map(([name, version]) => `terraform-provider-${name}=${version}`);
  const last = missing.at(-1);
  if (last) installOnce(join(root, ...last), () => install('main', packages));

  for (const [name, version] of wanted) {
    const path = join(name, version, readdirSync(join(root, name, version))[0]!);
    mkdirSync(folderFor(path), { recursive: true });
    for (const file of readdirSync(join(root, path))) symlinkSync(join(root, path, file), join(folderFor(path), file));
  }
}
