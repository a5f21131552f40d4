import type { S3Server } from './backend-config.ts';
import { startProcess } from './process.ts';
import { scratchDir } from './scratch.ts';
import { tool } from './tools.ts';
import { freePort, until } from './wait.ts';

export type Moto = Awaited<ReturnType<typeof startMoto>>;

/** S3, STS and DynamoDB on one loopback port. It takes any keys; an assumed role sees the account of its ARN. */
export async function startMoto() {
  const port = await freePort();
  const server: S3Server = { endpoint: `http://127.0.0.1:${port}`, accessKey: 'moto-key', secretKey: 'moto-secret' };
  const moto = startProcess(tool('moto_server'), ['--host', '127.0.0.1', '--port', String(port)], {
    env: { PATH: process.env.PATH, HOME: scratchDir('moto'), AWS_EC2_METADATA_DISABLED: 'true' },
  });
  process.on('exit', () => moto.kill('SIGKILL'));
  await until('moto', async () => {
    if (moto.process.exitCode !== null) throw new Error(`moto did not start:\n${moto.log()}`);
    return (await fetch(server.endpoint).catch(() => undefined))?.ok;
  });

  async function dynamodb(action: string, input: object) {
    const reply = await fetch(server.endpoint, {
      method: 'POST',
      headers: {
        'content-type': 'application/x-amz-json-1.0',
        'x-amz-target': `DynamoDB_20120810.${action}`,
        // moto picks the service and the region from this header, and checks no signature.
        authorization: `AWS4-HMAC-SHA256 Credential=${server.accessKey}/20250101/us-east-1/dynamodb/aws4_request`,
      },
      body: JSON.stringify(input),
    });
    if (!reply.ok) throw new Error(`${action} failed: ${await reply.text()}`);
    return JSON.parse(await reply.text());
  }

  return {
    ...server,
    dynamodb,
    roleArn: (name: string) => `arn:aws:iam::123456789012:role/${name}`,
    createLockTable: (TableName: string) =>
      dynamodb('CreateTable', {
        TableName,
        BillingMode: 'PAY_PER_REQUEST',
        KeySchema: [{ AttributeName: 'LockID', KeyType: 'HASH' }],
        AttributeDefinitions: [{ AttributeName: 'LockID', AttributeType: 'S' }],
      }),
    async stop() {
      moto.kill('SIGKILL');
      await moto.done;
    },
  };
}
