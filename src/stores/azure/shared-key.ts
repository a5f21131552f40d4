import { createHttpHeaders, createPipelineRequest, type HttpMethods } from '@azure/core-rest-pipeline';
import { storageSharedKeyCredentialPolicy } from '@azure/storage-common';
import type { RestRequest } from '../rest-store.ts';

/** Signs with an account's key. It has a file of its own, so that it loads without the library that signs in. */
export function sharedKeySigner(accountName: string, key: string): (request: RestRequest) => Promise<RestRequest> {
  const policy = storageSharedKeyCredentialPolicy({ accountName, accountKey: Buffer.from(key, 'base64') });
  return async (plain) => {
    const { url, method, headers, body } = plain;
    const request = createPipelineRequest({
      url: url.href,
      method: method as HttpMethods,
      headers: createHttpHeaders(headers),
      body,
    });
    await policy.sendRequest(request, () => Promise.resolve({ request, status: 0, headers: request.headers }));
    return { ...plain, headers: request.headers.toJSON() };
  };
}
