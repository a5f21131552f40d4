import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { goProgram, installOnce, toolsDir } from '../install.ts';
import { startProcess } from '../process.ts';
import { scratchDir } from '../scratch.ts';
import { freePort, until } from '../wait.ts';

export type CloudType = 'gcs' | 'azurerm';

export const azureAccount = { name: 'testaccount', key: Buffer.from('the key of the test account').toString('base64') };

/** Builds fake-gcs-server on first use, which takes about two minutes. Without optimising, the build is shorter. */
export function fakeGcsServer(): string {
  const program = join(toolsDir, 'fake-gcs-server/bin/fake-gcs-server');
  if (existsSync(program)) return program;
  const go = goProgram();
  installOnce(program, () => {
    console.error(`Building fake-gcs-server into ${dirname(program)}`);
    const flags = ['-trimpath', '-gcflags=all=-N -l', '-ldflags=-s -w'];
    execFileSync(go, ['install', ...flags, 'github.com/fsouza/fake-gcs-server@v1.56.1'], {
      cwd: scratchDir('go'),
      env: { ...process.env, CGO_ENABLED: '0', GOBIN: dirname(program) },
      stdio: ['ignore', 2, 2],
    });
  });
  return program;
}

/** Installs Azurite on first use. Later releases need a newer Node. */
export function azurite(): string {
  const prefix = join(toolsDir, 'azurite');
  const script = join(prefix, 'node_modules/azurite/dist/src/blob/main.js');
  installOnce(script, () => {
    console.error(`Installing Azurite into ${prefix}`);
    const flags = ['--prefix', prefix, '--ignore-scripts', '--no-audit', '--no-fund'];
    execFileSync('npm', ['install', ...flags, 'azurite@3.35.0'], { stdio: ['ignore', 2, 2] });
  });
  return script;
}

/** Starts the emulator on loopback. It keeps everything in memory. */
export async function startEmulator(type: CloudType) {
  const [host, port] = ['127.0.0.1', String(await freePort())];
  const endpoint = `http://${host}:${port}`;
  const home = scratchDir(type);
  const options = { cwd: home, env: { HOME: home, AZURITE_ACCOUNTS: `${azureAccount.name}:${azureAccount.key}` } };
  const gcsFlags = `-backend memory -scheme http -host ${host} -port ${port} -public-host ${host} -log-level error`;
  const azuriteFlags =
    `--blobHost ${host} --blobPort ${port} --silent ` +
    '--inMemoryPersistence --skipApiVersionCheck --disableTelemetry --loose';
  const server =
    type === 'gcs'
      ? startProcess(fakeGcsServer(), gcsFlags.split(' '), options)
      : startProcess(process.execPath, [azurite(), ...azuriteFlags.split(' ')], options);
  process.on('exit', () => server.kill('SIGKILL'));
  await until(`the ${type} emulator`, async () => {
    if (server.process.exitCode !== null) throw new Error(`The ${type} emulator did not start:\n${server.log()}`);
    return fetch(endpoint).then(
      (response) => response.text().then(() => true),
      () => false,
    );
  });
  const stop = async () => {
    server.kill('SIGKILL');
    await server.done;
  };
  return { endpoint, stop };
}
