// Installs the programs of the quick tests, or with `--all` of every test, so that no test waits for a download.
import { messageOf } from '../../src/failure.ts';
import { programs, type ProgramName } from './catalog.ts';
import { azurite, fakeGcsServer } from './clouds/emulators.ts';
import { signedByHashiCorp } from './signed-sums.ts';
import { providerMirror, tool } from './tools.ts';

const quick: ProgramName[] = ['terraform', 'terraform-1.5.7', 'tofu', 'minio', 'openssl'];
const isAll = process.argv.includes('--all');

try {
  for (const name of isAll ? (Object.keys(programs) as ProgramName[]) : quick) tool(name);
  providerMirror();
  if (isAll) [azurite, fakeGcsServer, signedByHashiCorp].forEach((install) => install());
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
