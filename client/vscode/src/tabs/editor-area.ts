// Which tabs are in the editor area. VS Code lists the editors that are terminals, but not which terminal each is.

import * as vscode from "vscode";
import type { Layout } from "./layout";

interface Place {
  column: vscode.ViewColumn;
  index: number;
  editor: vscode.Tab;
}

export function terminalEditors(): Place[] {
  const places = vscode.window.tabGroups.all.flatMap(({ viewColumn: column, tabs }) =>
    tabs.map((editor, index) => ({ column, index, editor })),
  );
  return places.filter(({ editor }) => editor.input instanceof vscode.TabInputTerminal);
}

/** Call when an editor has opened or closed. The terminal that has just moved is the active one. */
export function noteMove(layout: Layout): void {
  const active = layout.of(vscode.window.activeTerminal);
  const surplus = terminalEditors().length - layout.open.filter(({ editor }) => editor).length;
  if (active === undefined || (active.editor ? surplus >= 0 : surplus <= 0)) return;
  active.editor = active.editor ? undefined : { column: vscode.ViewColumn.One, index: 0 };
  layout.place(active);
  notePlaces(layout);
}

/** Editors are told apart by their labels, and those with the same label are taken to keep their order. */
export function notePlaces(layout: Layout): void {
  const free = terminalEditors();
  const tabs = layout.open.flatMap((tab) => (tab.editor ? [{ tab, ...tab.editor }] : []));
  if (free.length !== tabs.length) return;
  const isFocused = ({ editor }: Place): boolean => editor.isActive && editor.group.isActive;
  const rank = ({ tab }: (typeof tabs)[number]): number => Number(tab.terminal !== vscode.window.activeTerminal);
  for (const { tab } of tabs.sort((a, b) => rank(a) - rank(b) || a.column - b.column || a.index - b.index)) {
    const named = free.filter(({ editor }) => editor.label === tab.terminal.name);
    const stayed = named.find(({ column, index }) => column === tab.editor?.column && index === tab.editor.index);
    const focused = tab.terminal === vscode.window.activeTerminal ? named.find(isFocused) : undefined;
    const place = focused ?? stayed ?? named[0] ?? free[0];
    if (place === undefined) return;
    free.splice(free.indexOf(place), 1);
    tab.editor = { column: place.column, index: place.index };
  }
}
