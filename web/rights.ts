import type { Right } from '../src/interface/about.js';
import { useAbout } from './compose/about.js';

/** Whether to offer what needs this right. Until the server has listed the rights it is offered, as the server checks anyway. */
export function useRight(right: Right): boolean {
  return useAbout()?.can?.includes(right) ?? true;
}
