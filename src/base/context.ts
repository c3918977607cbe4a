export type Json = null | boolean | number | string | readonly Json[] | { readonly [name: string]: Json };

/** Your own data about a conversation, such as its tenant. The model never reads it unless you show it. */
export type Context = { readonly [name: string]: Json };
