/** A character as JSON and HCL spell it by its code. */
export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Go's JSON, and so Terraform's, escapes these characters too. */
export function goEscapes(json: string): string {
  return json.replace(/[<>&\u2028\u2029]/g, unicodeEscape);
}
