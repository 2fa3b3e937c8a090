# scripts/package fills this in, and gives it the portable tree.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
# RHEL 8 reads this.
%global _binary_payload w6.xzdio
# The libraries that come with it are nobody else's, and all that it needs besides is glibc.
AutoReqProv: no

Name: jobtop
Version: %{jobtop_version}
Release: 1
Summary: Monitor for batch jobs on compute clusters
License: Unspecified
Requires: glibc >= 2.28
Recommends: munge
Suggests: libpq

%description
jobtopd samples /proc and cgroups on each node of a cluster, and tags what it
finds by job. jobtop shows a whole job live from the login node, and a hook puts
a summary with advice and a grade in the job's output. It works with Slurm, Grid
Engine, PBS, Torque and LSF.

%install
mkdir -p %{buildroot}
cp -a %{jobtop_tree} %{buildroot}/usr
install -D -m 644 %{buildroot}/usr/share/jobtop/jobtop.toml %{buildroot}/etc/jobtop/jobtop.toml

# In an image there is no systemd to tell.
%post
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%preun
[ "$1" != 0 ] || systemctl disable --now jobtopd jobtop-archive jobtop-web jobtop-report.timer jobtop-digest.timer 2>/dev/null || :

%postun
[ "$1" = 0 ] || [ ! -d /run/systemd/system ] || systemctl try-restart jobtopd jobtop-archive jobtop-web || :

%files
%dir /etc/jobtop
%config(noreplace) /etc/jobtop/jobtop.toml
/usr/bin/*
/usr/lib/jobtop
/usr/lib/systemd/system/*
/usr/libexec/jobtop
/usr/share/bash-completion/completions/*
/usr/share/doc/jobtop
/usr/share/jobtop
/usr/share/man/*/*
