import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { goProgram } from './install.ts';
import { scratchDir } from './scratch.ts';

/** The sums of a release of April 2021 and HashiCorp's signature on them, which Terraform's Go module holds. */
export function signedByHashiCorp(): { sums: string; signature: Buffer } {
  const download = ['mod', 'download', '-json', 'github.com/hashicorp/terraform@v1.15.5'];
  const { Dir } = JSON.parse(execFileSync(goProgram(), download, { cwd: scratchDir('go'), encoding: 'utf8' }));
  const code = readFileSync(join(Dir, 'internal/getproviders/package_authentication_test.go'), 'utf8');
  const constant = (name: string) =>
    new RegExp(`const ${name} = \`([^]*?)\`\n`).exec(code)![1]!.replace(/` \+\s*`/g, '');
  return {
    sums: constant('testProviderShaSums'),
    signature: Buffer.from(constant('testHashicorpSignatureGoodBase64'), 'base64'),
  };
}
