import { expect, it } from 'vitest';
import { putSettings } from '../../../src/config/put.ts';
import { readEnvFile, withEnvFiles } from '../../../src/inputs/env-files.ts';
import { scratchDir } from '../../support/scratch.ts';
import { captureLog } from '../config/requests.ts';
import { inputFiles } from './files.ts';

const log = captureLog();
const read = (content) => readEnvFile(inputFiles({ f: content })[0]);

it.each([
  ['A=abc#def', 'abc#def'],
  ['A=abc # comment', 'abc'],
  ['# first\n\n  export A = two words  ', 'two words'],
  ['A=', ''],
  ['A=b=c==', 'b=c=='],
  ['A=$HOME\\n', '$HOME\\n'],
  ['A={"k": "v"}', '{"k": "v"}'],
  [`A='it'\\''s # $x\\n' # comment`, "it's # $x\\n"],
  ['declare -x A="a\\"b\\\\n\\$\\n"', 'a"b\\n$\n'],
  ['export A="one\r\ntwo";\r\n', 'one\ntwo'],
  ['A=1\nA=2', '2'],
  ['A: 012345678901', '012345678901'],
  ['---\nA: no\nB:', 'no'],
  ['A: b=c', 'b=c'],
  ['{"A": 1.10}', '1.10'],
  [Buffer.from('\ufeffA=é\r\n', 'utf16le'), 'é'],
])('reads %j', (content, value) => expect(read(content)).toEqual({ A: value }));

it.each([
  ['A=1\nhunter2', /line 2: this is not `NAME=value`/],
  ['A=1\nB="hunter2\n', /line 2: a quote is not closed/],
  ['A=1\nB="{"k": "hunter2"}"', /line 2: .*single quotes/],
  ['{"Credentials":\n{"SecretAccessKey": "hunter2"}}', /line 1: .*top level/],
  ['hunter2', /line 1: .*NAME=value/],
])('refuses %j, and quotes nothing', (content, message) => {
  expect(() => read(content)).toThrow(message);
  expect(() => read(content)).toThrow(/^f, (?![^]*hunter2)/);
});

function settled(files, params, config = {}, env = {}) {
  const root = scratchDir('inputs', files);
  const source = { backend_type: 's3', backend_config: { bucket: 'b', key: 'k', ...config }, env_name: 'e', env };
  return {
    root,
    ...withEnvFiles(putSettings({ source, params: { terraform_source: 'src', ...params } }), root).source,
  };
}

it('finds token and configuration files beside the configuration, else from the step, and changes no other value', () => {
  const files = { 'id/token': '', 'src/ca.pem': '', 'ca.pem': '', 'kube/b': '' };
  const left = {
    TF_VAR_token_file: 'id/token',
    OUT_DIR: 'id',
    GOOGLE_CREDENTIALS: '{}',
    ARM_OIDC_TOKEN_FILE_PATH: 'absent',
  };
  const env = { ...left, AWS_WEB_IDENTITY_TOKEN_FILE: 'id/token', AWS_CA_BUNDLE: 'ca.pem', KUBECONFIG: '/a:kube/b' };
  const { root, ...source } = settled(
    files,
    { env },
    { assume_role_with_web_identity: { web_identity_token_file: 'id/token' } },
  );
  expect(source.env).toEqual({
    ...left,
    AWS_WEB_IDENTITY_TOKEN_FILE: `${root}/id/token`,
    AWS_CA_BUNDLE: `${root}/src/ca.pem`,
    KUBECONFIG: `/a:${root}/kube/b`,
  });
  expect(source.backend.config.assume_role_with_web_identity.web_identity_token_file).toBe(`${root}/id/token`);
  expect(log()).toMatch(
    /inputs for backend_config's web_identity_token_file, AWS_WEB_IDENTITY_TOKEN_FILE\. check and get/,
  );
});

it('warns only if the backend has no credentials of its own', () => {
  const files = { 'aws.env': 'AWS_ACCESS_KEY_ID=a\nAWS_SECRET_ACCESS_KEY=b' };
  const params = { env_files: ['aws.env'] };
  settled(files, params, { access_key: 'own', secret_key: 'own' });
  settled(files, params, {}, { AWS_ACCESS_KEY_ID: 'own', AWS_SECRET_ACCESS_KEY: 'own' });
  expect(log()).toBe('');
  settled(files, params);
  expect(log()).toContain('AWS_SECRET_ACCESS_KEY of env_files');
});
