#!/bin/bash
# A tiny agent. It appends each prompt to a file, and asks first if the prompt says so.
title() { printf '\033]2;%s\007' "$1"; }
turn() {
    title "busy now"
    if [[ $1 == *ask* ]]; then
        read -r -p "Go ahead? [y/n] " answer
        echo "answered $answer"
    fi
    [[ $1 == *quit* ]] && exit 3
    echo "$1" >>heard.txt
    echo "Noted it."
    title ""
}
[[ -n $1 ]] && turn "$1"
while read -r -e -p "> " line; do turn "$line"; done
