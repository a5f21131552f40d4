import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { append } from '../src/history/append.ts';
import { emptyIndex } from '../src/history/history-index.ts';
import { printRecord } from '../src/history/record.ts';
import { versionOf } from '../src/history/versions.ts';

const state = { serial: '2', lineage: 'lineage', digest: 'digest', tag: '"tag"' };
const index = append(emptyIndex, {
  entry: { id: '0123456789abcdef', kind: 'apply', at: '', changed: true, headline: '', ...state },
  state,
  since: 0,
});
const outputs = { name: { sensitive: false, type: 'string', value: 'value' } };
const objects: Record<string, string | Buffer> = {
  'index.json': JSON.stringify(index),
  'record.json': printRecord({ engine: '', outputs, masked: [], summary: '{}', markdown: '', planText: '' }),
  'terraform.tfstate': JSON.stringify({ version: 4, serial: 2, lineage: state.lineage, outputs, resources: [] }),
};
const ROLE =
  '<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role-access</AccessKeyId>' +
  '<SecretAccessKey>role-secret</SecretAccessKey></Credentials></AssumeRoleResult></AssumeRoleResponse>';
const UPLOAD = '<InitiateMultipartUploadResult><UploadId>id</UploadId></InitiateMultipartUploadResult>';

export interface StandIn {
  /** Each serves for check, get and put: the usual set-up, and one that needs the SDK for a role and for its bucket. */
  requests: string[];
  stop(): void;
}

/** Just enough of S3 and STS, on loopback, for the steps to run their usual code: one environment with one apply. */
export async function startStandIn(): Promise<StandIn> {
  const server = createServer((request, response) => {
    const name = /([^/?]*)(\?|$)/.exec(request.url ?? '')?.[1] ?? '';
    request.resume().on('end', () => {
      response.setHeader('etag', state.tag).setHeader('last-modified', new Date().toUTCString());
      if (request.method === 'POST') response.end(name ? UPLOAD : ROLE);
      else response.end(request.method === 'GET' ? objects[name] : '');
    });
  });
  await new Promise<void>((resolve, reject) => server.on('error', reject).listen(0, '127.0.0.1', resolve));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const usual = {
    bucket: 'bucket',
    key: 'terraform.tfstate',
    region: 'us-east-1',
    access_key: 'stand-in-access',
    secret_key: 'stand-in-secret',
    endpoints: { s3: url, sts: url },
    use_path_style: true,
  };
  const [version] = index.entries.map((entry) => versionOf('staging', entry));
  const requests = [usual, { ...usual, bucket: 'odd--bucket', assume_role: { role_arn: 'role' } }].map((config) => {
    const source = {
      backend_type: 's3',
      backend_config: config,
      env_name: 'staging',
      terraform_source: '.',
      vars: { name: 'value' },
    };
    return JSON.stringify({ source, version });
  });
  return { requests, stop: () => server.close() };
}
