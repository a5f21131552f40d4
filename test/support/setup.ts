// Installs every program that the tests use, before several workers could each start to.
import { messageOf } from '../../src/failure.ts';
import { programs, type ProgramName } from './catalog.ts';
import { providerMirror, tool } from './tools.ts';

try {
  for (const name of Object.keys(programs)) tool(name as ProgramName);
  providerMirror();
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
