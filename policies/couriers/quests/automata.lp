% A deterministic automaton that fits a tree of traces.
%
% Given: open(S), the states 0 to n - 1; next(N, E, M), an event that leads from node N of the tree to node M;
% ends(N, goal or dead), where a quest ended; holds(C, E), the events that meet each condition; parallel(K), the
% most edges from one state to another; and perhaps cycles.
#defined ends/2.
#defined next/3.
#defined cycles/0.

condition(C) :- holds(C, _).
event(E) :- holds(_, E).
way(S, goal; S, dead) :- open(S).
way(S, T) :- open(S), open(T), S < T.
way(S, T) :- open(S), open(T), S > T, cycles.

% An event leads along at most one way, and otherwise leaves the state as it is.
{ edge(S, C, T) : condition(C) } K :- way(S, T), parallel(K).
{ edge(any, C, dead) : condition(C) } K :- parallel(K).
goes(S, E, T) :- edge(S, C, T), way(S, T), holds(C, E).
goes(S, E, dead) :- edge(any, C, dead), open(S), holds(C, E).
:- open(S), event(E), 2 { goes(S, E, T) : way(S, T) }.
leaves(S, E) :- goes(S, E, T), way(S, T).
goes(S, E, S) :- open(S), event(E), not leaves(S, E).

% Each node of the tree is in one state, which is open unless the quest ended there.
at(0, 0).
at(N, S) :- ends(N, S).
1 { at(M, S) : open(S) } 1 :- next(_, _, M), not ends(M, _).
:- next(N, E, M), at(N, S), goes(S, E, T), not at(M, T).
:- next(N, E, M), at(N, S), at(M, T), not goes(S, E, T).

% Without cycles the states are in order. With them, they are numbered as the tree first meets them, so that no
% automaton is tried under two numberings.
met(N, S) :- cycles, at(N, S), open(S).
met(M, S) :- met(M - 1, S), next(_, _, M).
:- cycles, at(M, S), open(S), S > 0, not met(M - 1, S - 1).

#show edge/3.
