import { S3Client } from '@aws-sdk/client-s3';
import type { S3Server } from './backend-config.ts';
import type { Seen } from './proxy.ts';

/** A request's headers without some of them, signed again with the server's own keys. */
export async function withoutHeaders(seen: Seen, names: string[], server: S3Server): Promise<Record<string, string>> {
  const dropped = new Set(['authorization', ...names.map((name) => name.toLowerCase())]);
  const kept = Object.entries(seen.headers).filter(([name]) => !dropped.has(name));
  const credentials = { accessKeyId: server.accessKey, secretAccessKey: server.secretKey };
  const signer = await new S3Client({ region: 'us-east-1', credentials }).config.signer();
  const { headers } = await signer.sign({
    method: seen.method,
    protocol: 'http:',
    hostname: '127.0.0.1',
    path: seen.path.replace(/[^\w.~/-]/gu, (char) =>
      Buffer.from(char).toString('hex').toUpperCase().replace(/../g, '%$&'),
    ),
    query: Object.fromEntries(seen.query),
    headers: Object.fromEntries(kept.map(([name, value]) => [name, String(value)])),
    body: seen.body,
  });
  return headers;
}
