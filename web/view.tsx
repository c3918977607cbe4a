import type { ComponentChildren, FunctionComponent } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { NeedsYouView } from './needs-you/needs-you.js';
import { SchedulesView } from './schedules/schedules.js';
import { VIEWS, type ViewName } from './session.js';
import { UsageView } from './usage/usage.js';

const CONTENTS: Record<ViewName, FunctionComponent> = {
  'needs-you': NeedsYouView,
  schedules: SchedulesView,
  usage: UsageView,
};

/** A view across all conversations. It takes the focus, since at phone width the link that led here is now hidden. */
export function View({ name, menu }: { name: ViewName; menu: ComponentChildren }) {
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => main.current?.focus(), []);
  const Contents = CONTENTS[name];
  return (
    <main ref={main} tabIndex={-1}>
      <header class="top">
        {menu}
        <div class="heading">
          <h1>{VIEWS[name]}</h1>
        </div>
      </header>
      <div class="view">
        <Contents />
      </div>
    </main>
  );
}
