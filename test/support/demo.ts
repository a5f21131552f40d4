// `npm run demo`: examples/plan-then-apply.yml, twice, with real Terraform and a MinIO on loopback.
import { messageOf } from '../../src/failure.ts';
import { freshBucket, startMinio } from './minio.ts';
import { example, release } from './pipeline/example.ts';
import { tool } from './tools.ts';

async function demo(): Promise<void> {
  tool('terraform');
  const minio = await startMinio();
  try {
    const onLog = (text: string) => process.stdout.write(text);
    const { pipeline, git } = example('plan-then-apply.yml', await freshBucket(minio), { onLog });
    const seen: string[] = [];
    for (const name of ['v1', 'v2']) {
      git.commit(release(name));
      const builds = await pipeline.runTriggered();
      if (builds.some(({ succeeded }) => !succeeded)) throw new Error('A build failed.');
      seen.push(`  after ${name}: ${JSON.stringify(JSON.parse(builds.at(-1)!.artifacts.read('terraform/metadata')))}`);
    }
    for (const name of ['plan', 'terraform']) {
      console.log(`\nVersions of the resource "${name}":`);
      for (const version of pipeline.historyOf(name).versions) console.log(`  ${JSON.stringify(version)}`);
    }
    console.log(`\nterraform/metadata in the next job:\n${seen.join('\n')}`);
  } finally {
    await minio.stop();
  }
}

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
// Exit handlers stop MinIO and remove the scratch folder.
process.on('SIGINT', () => process.exit(130));
await demo().catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
